#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// Edits that leave every node that they add resolved, which those of Graph cannot do.
namespace onnxsmith {

// With one output, which is not inferred. Without `before`, at the end.
Node& add_resolved_node(Graph& graph, Op op, std::span<Value* const> inputs, std::vector<Attribute> attributes,
                        std::string_view stem, Node* before = nullptr);
Value& add_resolved_constant(Graph& graph, Tensor tensor, std::string_view stem);

void replace_uses(Value& old, Value& replacement);
// For a `fresh` value that holds the same data: it takes the name too, and `old` is pruned.
void replace_and_prune(Value& old, Value& fresh);

}  // namespace onnxsmith
