#include "precision/stored_weights.h"

#include <algorithm>
#include <array>

#include "ir/sort.h"
#include "ops/schema.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

bool is_weight(const Value* value, std::uint64_t smallest) {
  return value != nullptr && value->constant() != nullptr && value->dtype() == DType::float32 &&
         value->constant()->count() >= smallest;
}

void store(Value& weight, DType half) {
  Graph& graph = weight.graph();
  Value& stored =
      graph.add_constant(converted(*weight.constant(), half), weight.name() + "_" + std::string(name_of(half)));
  stored.stored->extra = weight.stored->extra;
  Node& cast = add_resolved_node(graph, Op::Cast, std::array{&stored}, {{"to", DType::float32}}, weight.name() + "_");
  replace_and_prune(weight, cast.output());
  // A weight that is read in both types has been given a Cast to 16 bits.
  for (const Use& use : std::vector(cast.output().uses())) {
    Node& reader = graph.model().edit(*use.node);
    if (reader.op != Op::Cast || reader.output().dtype() != half || reader.output().is_output()) continue;
    replace_uses(reader.output(), stored);
    prune(reader.output());
  }
}

}  // namespace

bool has_large_weight(const Node& node) {
  return std::ranges::any_of(node.inputs(),
                             [](const Value* input) { return is_weight(input, kSmallestStoredAmongHalves); });
}

void store_in_half(Model& model, DType half, std::uint64_t smallest, const std::function<bool(const Node&)>& allows) {
  if (!opset_has(model.graph().opset(), Op::Cast, half)) return;
  const auto may_be_rounded = [&](const Use& use) { return !use.node->is_result() && allows(*use.node); };
  std::vector<Value*> weights;
  for_each_graph(model.graph(), [&](Graph& graph) {
    for (Value* weight : graph.initializers()) {
      if (is_weight(weight, smallest) && std::ranges::all_of(weight->uses(), may_be_rounded)) weights.push_back(weight);
    }
  });
  for (Value* weight : weights) store(*weight, half);
  if (!weights.empty()) sort_nodes(model);
}

}  // namespace onnxsmith
