#pragma once

#include <cstdint>

#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kRaiseOpset{"raise-opset",
                                      "--opset rewrites the nodes whose form has changed since the model's opset",
                                      Fidelity::exact, Phase::edit, true};

// Raises the default domain's version, in functions too, and the IR version as far as that needs. The model must be
// inferred, and must be inferred again afterwards. Throws a usage error that names the nodes in the way.
void raise_opset(Model& model, std::int64_t opset, Journal& journal);

}  // namespace onnxsmith
