#pragma once

#include <optional>
#include <string>

#include "ir/model.h"

namespace onnxsmith {

// Gives every node its `op`, `schema` and `function`. From then on, a node whose op is not Other has the inputs,
// outputs and attributes that its schema requires. A node that lacks them is an input error.
void resolve_operators(Model& model);

// The same for one node that calls no function. Returns what is wrong with it, and then leaves it Other.
std::optional<std::string> resolve_operator(Node& node);

// How the element types of a node's inputs break its schema, as far as they are known.
std::optional<std::string> type_violation(const Node& node);

}  // namespace onnxsmith
