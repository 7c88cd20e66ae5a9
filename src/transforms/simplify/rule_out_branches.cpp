#include "transforms/simplify/rule_out_branches.h"

#include <algorithm>

#include "rewrite/prune.h"
#include "transforms/simplify/dead_code.h"

namespace onnxsmith {
namespace {

// Each costs two passes of inference.
constexpr size_t kMostTried = 16;

bool has_branches_of_two_ranks(const Node& node) {
  if (node.op != Op::If || node.graph().in_function() || node.input(0).constant() != nullptr) return false;
  const auto agree = [](const Value* a, const Value* b) { return !a->rank() || !b->rank() || a->rank() == b->rank(); };
  return !std::ranges::equal(node.subgraph("then_branch")->outputs(), node.subgraph("else_branch")->outputs(), agree);
}

}  // namespace

void rule_out_branches(Context& context) {
  if (!context.journal.is_enabled(kRemoveDeadNodes)) return;
  std::vector<Node*> candidates;
  for_each_node(context.model.graph(), [&](Node& node) {
    if (candidates.size() < kMostTried && has_branches_of_two_ranks(node) &&
        context.journal.allows(kRuleOutBranch, node.name))
      candidates.push_back(&node);
  });
  for (Node* node : candidates) {
    if (node->is_erased()) continue;
    const bool then_fails = context.inferrer.fails_after(*node, true);
    if (then_fails == context.inferrer.fails_after(*node, false)) continue;
    context.journal.perform(kRuleOutBranch, node->name, [&] {
      Value& condition = node->input(0);
      node->set_input(
          0, &node->graph().add_constant(Tensor::from_ints(DType::boolean, {}, Ints{then_fails ? 0 : 1}), "condition"));
      prune(condition);
    });
  }
  if (!candidates.empty()) context.inferrer.infer_model();
}

}  // namespace onnxsmith
