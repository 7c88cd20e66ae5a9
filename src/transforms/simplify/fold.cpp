#include "transforms/simplify/fold.h"

#include <algorithm>
#include <ranges>

#include "ops/operands.h"
#include "rewrite/graph_edits.h"
#include "transforms/simplify/fold_evaluation.h"
#include "transforms/simplify/fold_plan.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kMemoryForResults = 128 << 20;

void replace_by_constant(Value& value, Tensor tensor) {
  replace_and_prune(value, add_resolved_constant(value.graph(), std::move(tensor), "folded"));
}

// Backwards, so that only the last value of a chain needs a constant.
void fold_shapes_of(Graph& graph, Journal& journal) {
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  for (Node* node : std::views::reverse(nodes)) {
    for (Graph* subgraph : node->subgraphs()) fold_shapes_of(*subgraph, journal);
    for (Value* output : node->outputs()) {
      if (node->is_erased() || output == nullptr || !output->contents || output->uses().empty() ||
          already_holds_constant(*node))
        continue;
      if (std::optional<Tensor> tensor = known_data(*output)) {
        journal.perform(kFoldShapes, node->name, [&] { replace_by_constant(*output, std::move(*tensor)); });
      }
    }
  }
}

}  // namespace

void fold_shapes(Context& context) {
  if (!context.journal.is_enabled(kFoldShapes)) return;
  for (Graph* root : context.model.roots()) fold_shapes_of(*root, context.journal);
}

ConstantFolder::ConstantFolder(std::optional<std::uint64_t> limit, std::unique_ptr<Engine> engine)
    : limit_(limit),
      engine_(std::move(engine)),
      memory_left_(kMemoryForResults + static_cast<std::int64_t>(std::min<std::uint64_t>(limit.value_or(0), 1 << 30))) {
}

RuntimeBudget ConstantFolder::budget() { return RuntimeBudget::for_model(kMemoryForResults, 0); }

void ConstantFolder::fold(Context& context) {
  if (!context.journal.is_enabled(kFoldConstants)) return;
  for (Graph* root : context.model.roots()) {
    const FoldPlan plan = plan_folding(*root, {limit_, memory_left_,
                                               [&](const Node& node) {
                                                 return unfoldable_.contains(node.id()) ||
                                                        !context.journal.allows(kFoldConstants, node.name);
                                               },
                                               context.constraints});
    FoldEvaluation evaluation(plan, engine_.get());
    if (!evaluation.obstacle().empty())
      context.journal.warn("some constants were not folded: " + evaluation.obstacle());
    for (const Node* node : evaluation.failed()) unfoldable_.insert(node->id());
    memory_left_ -= evaluation.bytes_held();
    for (Value* value : plan.stored) {
      const Tensor* tensor = evaluation.result(*value);
      if (tensor != nullptr)
        context.journal.perform(kFoldConstants, value->producer()->name, [&] { replace_by_constant(*value, *tensor); });
    }
  }
}

}  // namespace onnxsmith
