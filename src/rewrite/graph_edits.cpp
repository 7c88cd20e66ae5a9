#include "rewrite/graph_edits.h"

#include "ops/resolve.h"
#include "rewrite/prune.h"

namespace onnxsmith {

Node& add_resolved_node(Graph& graph, Op op, std::span<Value* const> inputs, std::vector<Attribute> attributes,
                        std::string_view stem, Node* before) {
  Node& node = graph.add_node(op, inputs, std::move(attributes), stem, before);
  resolve_operator(node);
  return node;
}

Value& add_resolved_constant(Graph& graph, Tensor tensor, std::string_view stem) {
  Value& value = graph.add_constant(std::move(tensor), stem);
  if (value.producer() != nullptr) resolve_operator(*value.producer());
  return value;
}

void replace_uses(Value& old, Value& replacement) {
  if (Node* identity = old.graph().replace(old, replacement)) resolve_operator(*identity);
}

void replace_and_prune(Value& old, Value& fresh) {
  // Graph::replace hands over an output's name itself.
  if (!old.is_output()) Graph::swap_names(old, fresh);
  replace_uses(old, fresh);
  prune(old);
}

}  // namespace onnxsmith
