#include "transforms/simplify/fold_plan.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/min_cut.h"
#include "ops/evaluate.h"
#include "ops/operands.h"
#include "ops/purity.h"

namespace onnxsmith {
namespace {

// About what a node takes in the file. Smaller constants are not worth weighing.
constexpr std::int64_t kNegligibleBytes = 64;
// Reading a recipe recurses through those that it is made of.
constexpr int kDeepestRecipe = 8;

std::optional<std::int64_t> stored_bytes(const Value& value) {
  if (value.constant() != nullptr) return value.constant()->byte_size();
  const std::optional<Ints> shape = value.dtype() != DType::undefined ? static_shape(value) : std::nullopt;
  const std::optional<std::uint64_t> count = shape ? element_count(*shape) : std::nullopt;
  constexpr std::uint64_t kBytesOfString = 16;
  if (!count || *count > std::uint64_t{1} << 40) return std::nullopt;
  return value.dtype() == DType::string ? *count * kBytesOfString : byte_size_of(value.dtype(), *count);
}

// At most, where the size depends on the data.
std::optional<std::int64_t> result_bytes(const Value& output) {
  const Node& node = *output.producer();
  if (const auto bytes = stored_bytes(output)) return bytes;
  const bool picks = node.op == Op::NonZero || node.op == Op::Compress || node.op == Op::Unique;
  if (!picks || output.dtype() == DType::undefined) return std::nullopt;
  const Shape& input = *node.input(0).shape();
  return *product(input).constant() * 8 * (node.op == Op::NonZero ? std::ssize(input) : 2);
}

class Planner {
 public:
  explicit Planner(const FoldPolicy& policy) : policy_(policy), memory_left_(policy.memory) {}

  // A subgraph's nodes come right after the nodes that they may read.
  void collect(Graph& graph) {
    for (Node& node : graph.nodes()) {
      const std::vector<Graph*> subgraphs = node.subgraphs();
      for (Graph* subgraph : subgraphs) collect(*subgraph);
      if (subgraphs.empty() && can_fold(node)) consider(node);
    }
  }

  FoldPlan plan() {
    for (const Node* node : order_) connect(*node);
    const std::vector<bool> stays = cut_.sink_side();
    const auto is_folded = [&](const Node* node) { return find(node) != nullptr && !stays[find(node)->vertex]; };

    FoldPlan plan;
    std::set<std::uint32_t> needed;
    for (Node* node : std::views::reverse(order_)) {
      for (Value* output : node->outputs()) {
        const auto is_kept = [&](const Use& use) { return !is_folded(use.node); };
        if (output == nullptr || !is_folded(node) || std::ranges::none_of(output->uses(), is_kept)) continue;
        plan.stored.push_back(output);
        needed.insert(node->id());
      }
      if (!needed.contains(node->id())) continue;
      plan.needed.push_back(node);
      for (const Value* input : node->inputs()) {
        if (input != nullptr && find(input->producer()) != nullptr) needed.insert(input->producer()->id());
      }
    }
    std::ranges::reverse(plan.needed);
    std::ranges::reverse(plan.stored);
    return plan;
  }

 private:
  struct Candidate {
    size_t vertex;
    int recipe_depth;  // 0 where the result is held in memory
  };

  const Candidate* find(const Node* node) const {
    const auto found = node != nullptr ? candidates_.find(node->id()) : candidates_.end();
    return found != candidates_.end() ? &found->second : nullptr;
  }

  bool can_fold(const Node& node) const {
    const auto is_computable = [&](const Value* input) {
      return input == nullptr || input->constant() != nullptr ||
             (find(input->producer()) != nullptr && stored_bytes(*input));
    };
    // Runtimes fuse quantization with the operators around it.
    const bool quantizes =
        node.op == Op::DequantizeLinear || node.op == Op::QuantizeLinear || node.op == Op::DynamicQuantizeLinear;
    return node.op != Op::Other && !node.inputs().empty() && std::ranges::all_of(node.inputs(), is_computable) &&
           !already_holds_constant(node) && (!quantizes || policy_.limit) && purity_of(node) == Purity::pure &&
           !policy_.is_barred(node);
  }

  void consider(Node& node) {
    std::int64_t bytes = 0;
    for (const Value* output : node.outputs()) {
      if (output != nullptr && !result_bytes(*output)) return;
      bytes += output != nullptr ? *result_bytes(*output) : 0;
    }
    int depth = evaluates_lazily(node) ? 1 : 0;
    std::int64_t input_bytes = 0;
    for (const Value* input : node.inputs()) {
      const Candidate* source = input != nullptr ? find(input->producer()) : nullptr;
      if (source != nullptr && depth > 0)
        depth = source->recipe_depth > 0 && source->recipe_depth < kDeepestRecipe
                    ? std::max(depth, source->recipe_depth + 1)
                    : 0;
      if (input != nullptr && (source == nullptr || source->recipe_depth > 0)) input_bytes += *stored_bytes(*input);
    }
    if (depth == 0 && bytes + input_bytes > memory_left_) return;
    if (depth == 0) memory_left_ -= bytes + input_bytes;
    candidates_[node.id()] = {cut_.add_vertex(), depth};
    order_.push_back(&node);
  }

  // Cutting at a value stores it. A node on the sink's side stays in the file, and needs its inputs.
  void connect(const Node& node) {
    const size_t vertex = find(&node)->vertex;
    constexpr std::int64_t kAllowanceForTarget = 64 << 20;
    const bool is_wanted = policy_.constraints != nullptr && policy_.constraints->wants_folded(node);
    const std::int64_t allowance =
        static_cast<std::int64_t>(std::min<std::uint64_t>(policy_.limit.value_or(0), std::uint64_t{1} << 40));
    cut_.add_edge(
        MinCut::kSource, vertex,
        std::max(Model::stored_size(node), kNegligibleBytes) + allowance + (is_wanted ? kAllowanceForTarget : 0));
    for (const Value* input : node.inputs()) {
      if (input != nullptr && input->constant() != nullptr && connected_constants_.insert(input->id()).second)
        connect(*input, MinCut::kSource, *stored_bytes(*input));
    }
    for (const Value* output : node.outputs()) {
      if (output != nullptr) connect(*output, vertex, *result_bytes(*output));
    }
  }

  void connect(const Value& value, size_t origin, std::int64_t bytes) {
    if (bytes <= kNegligibleBytes) return;
    const size_t stored = cut_.add_vertex();
    cut_.add_edge(origin, stored, bytes);
    for (const Use& use : value.uses())
      cut_.add_edge(stored, find(use.node) != nullptr ? find(use.node)->vertex : MinCut::kSink, MinCut::kUncuttable);
  }

  const FoldPolicy& policy_;
  std::int64_t memory_left_;
  MinCut cut_;
  std::map<std::uint32_t, Candidate> candidates_;
  std::vector<Node*> order_;
  std::set<std::uint32_t> connected_constants_;
};

}  // namespace

bool already_holds_constant(const Node& node) {
  return node.op == Op::Constant ||
         (node.op == Op::Identity && node.output().is_output() && node.input(0).constant() != nullptr);
}

FoldPlan plan_folding(Graph& root, const FoldPolicy& policy) {
  Planner planner(policy);
  planner.collect(root);
  return planner.plan();
}

}  // namespace onnxsmith
