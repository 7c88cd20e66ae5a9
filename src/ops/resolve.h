#pragma once

#include <optional>
#include <string>

#include "ir/model.h"
#include "ops/schema.h"

namespace onnxsmith {

// Gives every node its `op`, `schema` and `function`. From then on, a node whose op is not Other has the inputs,
// outputs and attributes that its schema requires. A node that lacks them is an input error, unless it has the form
// of another opset.
void resolve_operators(Model& model);

// The same for one node that calls no function. Returns what is wrong with it, and then leaves it Other.
std::optional<std::string> resolve_operator(Node& node);
// As if its domain were imported at that version.
std::optional<std::string> resolve_operator(Node& node, std::int64_t opset);
[[noreturn]] void refuse_invalid_node(const Node& node, const std::string& problem);

// For a standard node that does not fit the model's opset: the nearest opset that it fits, earlier ones first.
std::optional<std::int64_t> opset_of_form(const Node& node);

// How the element types of a node's inputs break its schema, as far as they are known.
std::optional<std::string> type_violation(const Node& node);
// For another version of the schema, of which only the inputs that it has count.
std::optional<std::string> type_violation(const Node& node, const Schema& schema);
// The same, or for a node that could not be resolved, how its form breaks the standard.
std::optional<std::string> standard_violation(const Node& node);

}  // namespace onnxsmith
