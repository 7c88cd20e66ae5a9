#pragma once

#include "ir/model.h"
#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kRaiseOpset{"raise-opset",
                                      "--opset rewrites the nodes whose form has changed since the model's opset",
                                      Fidelity::exact, Phase::edit, true};
inline constexpr RuleInfo kLowerOpset{"lower-opset", "--opset gives the nodes the forms of an earlier opset",
                                      Fidelity::exact, Phase::edit, true};

// Throws a usage error if no model can go from one to the other.
void check_opset_request(std::int64_t current, std::int64_t wanted);

// Sets the default domain's version, in functions too, and the IR version to match. The model must be inferred, and
// must be inferred again afterwards. Throws a usage error that names the nodes in the way.
void change_opset(Context& context, std::int64_t opset);
// For an inferred model that was raised past opset 10. Throws a usage error if one has no standard form.
void replace_retired_operators(Context& context);

}  // namespace onnxsmith
