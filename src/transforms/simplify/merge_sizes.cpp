#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "base/hash.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"
#include "transforms/simplify/merge_nodes.h"

namespace onnxsmith {
namespace {

bool holds_known_sizes(const Value* value) {
  return value != nullptr && value->contents && value->constant() == nullptr && is_integer(value->dtype()) &&
         !value->uses().empty() && std::ranges::all_of(value->contents->items, &Dim::is_known);
}

std::uint64_t hash_of(const Value& value) {
  std::uint64_t hash = hash_mix(static_cast<std::uint64_t>(value.dtype()), *value.rank());
  for (const Dim& item : value.contents->items) hash = hash_mix(hash, item.hash());
  return hash;
}

class SizeMerger {
 public:
  explicit SizeMerger(Journal& journal) : journal_(journal) {}

  void merge_within(Graph& graph) {
    for (Node& node : graph.nodes()) {
      for (Graph* subgraph : node.subgraphs()) merge_within(*subgraph);
      for (Value* output : node.outputs()) {
        if (holds_known_sizes(output)) merge(*output);
      }
    }
  }

  // Only at the end, since a value that is unused now may be the one that a later value merges with.
  void prune_replaced() {
    for (Value* value : replaced_) prune(*value);
  }

 private:
  void merge(Value& value) {
    std::vector<Value*>& candidates = earlier_[hash_of(value)];
    // Those of a subgraph that has ended come last.
    while (!candidates.empty() && !candidates.back()->graph().encloses(value.graph())) candidates.pop_back();
    const auto twin = std::ranges::find_if(candidates, [&](const Value* other) {
      return other->dtype() == value.dtype() && other->type.shape == value.type.shape &&
             other->contents->items == value.contents->items;
    });
    if (twin == candidates.end()) return candidates.push_back(&value);
    const Node& producer = *value.producer();
    if (value.is_output() && producer.op == Op::Identity && &producer.input(0) == *twin) return;
    if (!journal_.allows(kMergeSizes, producer.name)) return;
    replace_uses(value, **twin);
    journal_.record(kMergeSizes, producer.name, Model::stored_size(producer));
    replaced_.push_back(&value);
  }

  Journal& journal_;
  absl::flat_hash_map<std::uint64_t, std::vector<Value*>> earlier_;
  std::vector<Value*> replaced_;
};

}  // namespace

void merge_sizes(Context& context) {
  if (!context.journal.is_enabled(kMergeSizes)) return;
  for (Graph* root : context.model.roots()) {
    SizeMerger merger(context.journal);
    merger.merge_within(*root);
    merger.prune_replaced();
  }
}

}  // namespace onnxsmith
