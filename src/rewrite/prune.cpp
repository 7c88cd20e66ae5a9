#include "rewrite/prune.h"

#include <algorithm>

namespace onnxsmith {

bool is_dead(const Node& node) {
  const auto is_used = [](const Value* output) { return output != nullptr && !output->uses().empty(); };
  return !node.outputs().empty() && std::ranges::none_of(node.outputs(), is_used);
}

Pruned prune(Value& value) {
  Pruned pruned;
  for (std::vector<Value*> pending{&value}; !pending.empty();) {
    Value& next = *pending.back();
    pending.pop_back();
    if (next.is_erased() || !next.uses().empty() || next.is_input()) continue;
    Node* producer = next.producer();
    if (producer == nullptr) {
      next.graph().erase(next);
    } else if (is_dead(*producer)) {
      const std::vector<Value*> read = dependencies(*producer);
      pending.insert(pending.end(), read.begin(), read.end());
      pruned.lost_a_use.insert(pruned.lost_a_use.end(), read.begin(), read.end());
      pruned.erased.push_back(producer);
      producer->graph().erase(*producer);
    }
  }
  return pruned;
}

}  // namespace onnxsmith
