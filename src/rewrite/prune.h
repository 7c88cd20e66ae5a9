#pragma once

#include <vector>

#include "ir/graph.h"

namespace onnxsmith {

// Whether nothing reads any of the node's outputs. A node without outputs is there for some other reason, and stays.
bool is_dead(const Node& node);

struct Pruned {
  std::vector<Node*> erased;
  std::vector<Value*> lost_a_use;  // and may live on
};

// Erases the value's initializer or producer if it is unused, and then whatever that leaves unused.
Pruned prune(Value& value);

}  // namespace onnxsmith
