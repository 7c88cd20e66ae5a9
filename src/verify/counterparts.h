#pragma once

#include <span>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// For each node of one model, the node of another that does the same job, or null. A counterpart has the same operator,
// and the same name or result. Of those that are left over, equally many on both sides pair up in order: first those
// with neighbours of the same operators, and then all.
std::vector<const Node*> counterparts(std::span<const Node* const> nodes, std::span<const Node* const> others);

// Those of a graph that pass the test, in order.
template <class Test>
std::vector<const Node*> nodes_such_as(const Graph& graph, Test test) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    if (test(node)) nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace onnxsmith
