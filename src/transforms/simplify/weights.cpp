#include "transforms/simplify/weights.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <set>

#include "ir/sort.h"
#include "ops/schema.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"
#include "tensor/identity.h"
#include "tensor/recipes.h"
#include "transforms/simplify/weight_index.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kSmallestSharedMatrix = 4096;

// Outer graphs first.
std::vector<Value*> used_constants(Graph& root) {
  std::vector<Value*> constants;
  for_each_graph(root, [&](Graph& graph) {
    for_each_value(graph, [&](Value& value) {
      if (value.constant() != nullptr && !value.uses().empty()) constants.push_back(&value);
    });
  });
  return constants;
}

bool can_be_made_visible(const Value& constant, const Graph& reader) {
  return constant.graph().encloses(reader) ||
         (constant.is_initializer() && !constant.is_output() && !reader.in_function());
}

void make_visible(Value& constant, Graph& reader) {
  if (!constant.graph().encloses(reader)) reader.root().adopt_as_initializer(constant);
}

// ONNX Runtime fuses DequantizeLinear with a product as it loads, and then looks for these in the node's own graph.
bool is_quantization_parameter(const Value& constant) {
  return std::ranges::any_of(constant.uses(), [&](const Use& use) {
    return use.node->op == Op::DequantizeLinear && use.slot > 0 && &use.node->graph() == &constant.graph();
  });
}

void merge_weights_of(Graph& root, Journal& journal) {
  const std::vector<Value*> constants = used_constants(root);
  absl::flat_hash_map<std::uint64_t, size_t> layout_counts;
  for (const Value* value : constants) ++layout_counts[layout_hash(*value->constant())];

  WeightIndex index;
  for (Value* value : constants) {
    const Tensor& tensor = *value->constant();
    if (layout_counts[layout_hash(tensor)] == 1) continue;
    // An output must keep its name, and so its own storage.
    Value* kept = value->is_output()
                      ? nullptr
                      : index.find(tensor, [&](const Value& other) { return identical(*other.constant(), tensor); });
    if (kept == nullptr) index.add(*value);
    if (kept == nullptr || !can_be_made_visible(*kept, value->graph())) continue;
    if (&kept->graph() != &value->graph() && is_quantization_parameter(*value)) continue;
    journal.perform(kMergeWeights, value->name(), [&] {
      make_visible(*kept, value->graph());
      value->graph().replace(*value, *kept);
      prune(*value);
    });
  }
}

// A lookup reads a few rows, while a Transpose before it would move them all.
bool is_lookup_table(const Value& weight) {
  return std::ranges::any_of(weight.uses(), [](const Use& use) { return use.node->op == Op::Gather; });
}

struct TransposedPair {
  Value* kept;
  Value* computed;
};

std::vector<TransposedPair> transposed_pairs_of(Graph& root) {
  std::vector<Value*> matrices = used_constants(root);
  std::erase_if(matrices, [&](const Value* value) {
    const Tensor& tensor = *value->constant();
    return !is_transposable_matrix(tensor) || tensor.count() < kSmallestSharedMatrix ||
           !is_arithmetic(tensor.dtype()) || !opset_has(root.opset(), Op::Transpose, tensor.dtype());
  });
  // Of a pair, the earlier stays.
  std::ranges::stable_partition(matrices,
                                [](const Value* value) { return !may_be_computed(*value) || is_lookup_table(*value); });

  std::vector<TransposedPair> pairs;
  WeightIndex index;
  std::set<std::uint64_t> layouts;
  for (Value* value : matrices) layouts.insert(layout_hash(*value->constant()));
  for (Value* value : matrices) {
    const Tensor tensor = *value->constant();
    const Tensor turned = transposed(tensor);
    if (!layouts.contains(layout_hash(turned))) continue;
    Value* kept =
        may_be_computed(*value)
            ? index.find(turned, [&](const Value& other) { return is_transpose_of(tensor, *other.constant()); })
            : nullptr;
    if (kept != nullptr && can_be_made_visible(*kept, value->graph())) {
      pairs.push_back({kept, value});
    } else {
      index.add(*value);
    }
  }
  return pairs;
}

// A Transpose costs time, as the model loads or in each run.
bool is_worth_time(std::span<const TransposedPair> pairs, Graph& root) {
  constexpr std::uint64_t kLargeSaving = 10'000'000;
  constexpr std::uint64_t kPartsOfWhole = 20;
  std::uint64_t saved = 0;
  std::uint64_t total = 0;
  for (const TransposedPair& pair : pairs) saved += pair.computed->constant()->byte_size();
  for (const Value* value : used_constants(root)) total += value->constant()->byte_size();
  return saved >= std::min(kLargeSaving, total / kPartsOfWhole);
}

void share(const TransposedPair& pair, Context& context) {
  Graph& graph = pair.computed->graph();
  context.journal.perform(kShareTransposedWeights, pair.computed->name(), [&] {
    make_visible(*pair.kept, graph);
    // At the end for now: sorting moves it to just before its first reader.
    Node& node = add_resolved_node(graph, Op::Transpose, std::array{pair.kept}, {{"perm", Ints{1, 0}}},
                                   pair.computed->name() + "_");
    context.inferrer.infer_node(node);
    replace_and_prune(*pair.computed, node.output());
  });
}

}  // namespace

bool may_be_computed(const Value& weight) {
  return !weight.is_output() && std::ranges::none_of(weight.uses(), [](const Use& use) {
    const Op op = use.node->op;
    return op == Op::Other || op == Op::DequantizeLinear || op == Op::QLinearMatMul || op == Op::MatMulInteger;
  });
}

void lift_constants(Context& context) {
  for_each_node(context.model.graph(), [&](Node& node) {
    if (node.op != Op::Constant || node.output().constant() == nullptr) return;
    Value& value = node.output();
    Graph& graph = node.graph();
    // Before IR 4 an initializer is an input too, which a subgraph's signature has no room for.
    const bool is_old = context.model.ir_version < 4;
    if (value.is_output() && (is_old || !graph.is_main())) return;
    Graph& home = is_old ? context.model.graph() : graph;
    context.journal.perform(kLiftConstants, node.name, [&] { home.adopt_as_initializer(value); });
  });
}

void merge_weights(Context& context) {
  if (!context.journal.is_enabled(kMergeWeights)) return;
  const size_t steps = context.journal.steps().size();
  for (Graph* root : context.model.roots()) merge_weights_of(*root, context.journal);
  // A Constant node that was kept may stand after a subgraph that now reads it.
  if (context.journal.steps().size() > steps) sort_nodes(context.model);
}

void share_transposed_weights(Context& context, bool at_any_saving) {
  if (!context.journal.is_enabled(kShareTransposedWeights)) return;
  const size_t steps = context.journal.steps().size();
  for (Graph* root : context.model.roots()) {
    const std::vector<TransposedPair> pairs = transposed_pairs_of(*root);
    if (pairs.empty() || !(at_any_saving || is_worth_time(pairs, *root))) continue;
    for (const TransposedPair& pair : pairs) share(pair, context);
  }
  if (context.journal.steps().size() > steps) sort_nodes(context.model);
}

}  // namespace onnxsmith
