#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kMatchOpsetForm{"match-opset-form",
                                          "a node that is written as another opset has it gets the form of the model's",
                                          Fidelity::assumed, Phase::repair, true};

// The node's inputs must be inferred. It may be replaced by others, which are then inferred. A node that cannot be
// mended stays as it is, or is an input error if no pass could work around it.
void repair_form(Node& node, Context& context);

}  // namespace onnxsmith
