#include "transforms/simplify/merge_nodes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "base/hash.h"
#include "ops/purity.h"
#include "ops/traits.h"
#include "rewrite/graph_edits.h"

namespace onnxsmith {
namespace {

// Which of 0 and -0, or of a number and a NaN, comes out of Max or Min depends on the order. Sum is left with them,
// as the third that takes any number of operands.
bool ignores_order(const Node& node) {
  return is_commutative(node) && node.op != Op::Max && node.op != Op::Min && node.op != Op::Sum;
}

std::uint64_t hash_of(const Node& node) {
  const bool is_unordered = ignores_order(node);
  std::uint64_t inputs = 0;
  for (const Value* input : node.inputs()) {
    const std::uint64_t id = input != nullptr ? input->id() + 1 : 0;
    inputs = is_unordered ? inputs + hash_mix(0, id) : hash_mix(inputs, id);
  }
  std::uint64_t attributes = 0;
  for (const Attribute& attribute : node.attributes) attributes += hash_of(attribute);
  return hash_mix(hash_mix(hash_bytes(node.op_type), inputs), attributes);
}

// The number of outputs counts, as for Split, and so does which are asked for, as for BatchNormalization.
bool computes_the_same(const Node& a, const Node& b) {
  const auto is_present = [](const Value* output) { return output != nullptr; };
  const auto has_match_in_b = [&](const Attribute& attribute) {
    const Attribute* other = b.attribute(attribute.name);
    return other != nullptr && same_value(attribute, *other);
  };
  return a.op_type == b.op_type && a.domain == b.domain && a.function == b.function &&
         (std::ranges::equal(a.inputs(), b.inputs()) ||
          (ignores_order(a) && std::ranges::is_permutation(a.inputs(), b.inputs()))) &&
         std::ranges::equal(a.outputs(), b.outputs(), {}, is_present, is_present) &&
         a.attributes.size() == b.attributes.size() && std::ranges::all_of(a.attributes, has_match_in_b);
}

// An Identity in place of a node that is as cheap gains nothing, and must not be "merged" again on every run.
bool would_only_trade_for_identity(const Node& node, const Node& twin) {
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    const Value* output = node.outputs()[slot];
    if (output == nullptr || !output->is_output() || node.graph().can_become_output(twin.output(slot))) continue;
    if (node.op == Op::Identity || node.outputs().size() > 1 || !output->type.is_tensor()) return true;
  }
  return false;
}

class Merger {
 public:
  explicit Merger(Context& context) : journal_(context.journal), unmerged_(context.unmerged_operators) {}

  // A node may merge with an earlier one of its own graph or of a graph around it.
  void merge_within(Graph& graph) {
    std::vector<std::uint64_t> added;
    for (Node& node : graph.nodes()) {
      const std::vector<Graph*> subgraphs = node.subgraphs();
      for (Graph* subgraph : subgraphs) merge_within(*subgraph);
      if (!subgraphs.empty() || node.op == Op::Constant || node.outputs().empty() || purity_of(node) != Purity::pure ||
          node.is_sharded || unmerged_.contains(node.op_type))
        continue;

      const std::uint64_t hash = hash_of(node);
      auto& candidates = visible_[hash];
      const auto twin =
          std::ranges::find_if(candidates, [&](const Node* other) { return computes_the_same(node, *other); });
      if (twin == candidates.end()) {
        candidates.push_back(&node);
        added.push_back(hash);
      } else if (!would_only_trade_for_identity(node, **twin)) {
        journal_.perform(kMergeNodes, node.name, [&] { replace(node, **twin); });
      }
    }
    if (graph.owner() == nullptr) return;
    for (const std::uint64_t hash : added) visible_[hash].pop_back();
  }

 private:
  static void replace(Node& node, Node& twin) {
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      if (node.outputs()[slot] != nullptr) replace_uses(node.output(slot), twin.output(slot));
    }
    node.graph().erase(node);
  }

  Journal& journal_;
  const std::set<std::string>& unmerged_;
  absl::flat_hash_map<std::uint64_t, absl::InlinedVector<Node*, 1>> visible_;
};

}  // namespace

void merge_nodes(Context& context) {
  if (!context.journal.is_enabled(kMergeNodes)) return;
  for (Graph* root : context.model.roots()) Merger(context).merge_within(*root);
}

}  // namespace onnxsmith
