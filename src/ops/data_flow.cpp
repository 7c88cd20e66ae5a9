#include "ops/data_flow.h"

#include <algorithm>

namespace onnxsmith {

std::vector<const Node*> nodes_on_data(const Graph& graph) {
  std::vector<bool> holds_data(graph.model().value_id_limit());
  for (const Value* input : graph.inputs()) holds_data[input->id()] = true;
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    const std::vector<const Value*> read = node.op == Op::CastLike ? std::vector{&node.input(0)} : dependencies(node);
    if (node.op == Op::Shape || node.op == Op::Size ||
        std::ranges::none_of(read, [&](const Value* value) { return holds_data[value->id()]; }))
      continue;
    for (const Value* output : node.outputs()) {
      if (output != nullptr) holds_data[output->id()] = true;
    }
    nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace onnxsmith
