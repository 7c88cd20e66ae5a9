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

std::vector<Handover> handovers(const Node& node) {
  std::vector<Handover> all;
  const auto add = [&](Values from, size_t from_slot, Values to, size_t to_slot) {
    if (from_slot < from.size() && to_slot < to.size() && from[from_slot] != nullptr && to[to_slot] != nullptr)
      all.push_back({from[from_slot], to[to_slot]});
  };
  // A Loop has a count and a condition before its carried values, and its body returns a condition first.
  const size_t first_input = node.op == Op::Loop ? 2 : 0;
  const size_t first_output = node.op == Op::Loop ? 1 : 0;
  for (const Graph* body : node.subgraphs()) {
    for (size_t slot = 0; slot < node.outputs().size(); ++slot)
      add(body->outputs(), first_output + slot, node.outputs(), slot);
    const auto scanned = static_cast<size_t>(node.integer("num_scan_inputs", 0));
    for (size_t slot = first_input; slot < body->inputs().size(); ++slot) {
      add(node.inputs(), slot, body->inputs(), slot);
      if (slot + scanned >= body->inputs().size()) continue;
      add(body->outputs(), slot - first_input + first_output, body->inputs(), slot);
      add(node.inputs(), slot, node.outputs(), slot - first_input);
    }
  }
  return all;
}

}  // namespace onnxsmith
