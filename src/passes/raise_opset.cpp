#include "passes/raise_opset.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "ops/resolve.h"
#include "ops/schema.h"
#include "passes/opset_changes.h"

namespace onnxsmith {
namespace {

std::int64_t ir_version_for(std::int64_t opset) {
  constexpr std::array<std::int64_t, 10> kFirstOpsetOfIr{9, 10, 11, 12, 15, 19, 21, 23, 24, 25};  // from IR 4 on
  return 3 + (std::ranges::upper_bound(kFirstOpsetOfIr, opset) - kFirstOpsetOfIr.begin());
}

void check_request(std::int64_t current, std::int64_t wanted) {
  if (wanted > newest_opset(""))
    fail_usage("--opset {} is newer than this onnxsmith knows\nGive at most {}.", wanted, newest_opset(""));
  if (wanted < current)
    fail_usage("--opset {} is below the model's opset, {}, and lowering is not supported\nGive at least {}.", wanted,
               current, current);
  if (current < 7 && wanted > current)
    fail_usage("opset {} is too old to be raised\nExport the model again at opset 7 or later.", current);
}

}  // namespace

void raise_opset(Model& model, std::int64_t opset, Journal& journal) {
  check_request(model.graph().opset(), opset);
  std::vector<std::string> obstacles;
  for (Graph* root : model.roots()) {
    const std::int64_t from = root->opset();
    if (from == 0 || from >= opset) continue;
    model.ir_version = std::max(model.ir_version, ir_version_for(opset));
    journal.record(kRaiseOpset, fmt::format("opset {} to {}", from, opset));

    std::vector<Node*> nodes;
    std::set<const Node*> ill_typed;
    for_each_node(*root, [&](Node& node) {
      nodes.push_back(&node);
      if (type_violation(node)) ill_typed.insert(&node);
    });
    for (Node* node : nodes) {
      if (node->is_erased() || !node->domain.empty() || node->function != nullptr) continue;
      if (const std::string_view problem = adapt_to_opset(*node, from, opset); !problem.empty())
        obstacles.push_back(fmt::format("the {}: {}", node->describe(), problem));
    }
    std::ranges::find(root->opsets, "", &OpsetImport::domain)->version = opset;
    for_each_node(*root, [&](Node& node) {
      if (node.function != nullptr) return;
      std::optional<std::string> problem = resolve_operator(node);
      if (!problem && !ill_typed.contains(&node)) problem = type_violation(node);
      if (problem && obstacles.empty()) obstacles.push_back(fmt::format("the {}: {}", node.describe(), *problem));
    });
  }
  if (obstacles.empty()) return;
  constexpr size_t kMostListed = 5;
  fail_usage(
      "the model cannot be raised to opset {}, because of {}\n  {}\nNothing was written. Leave --opset out, or give a "
      "lower one.",
      opset, counted(obstacles.size(), "node"),
      join(std::span(obstacles).first(std::min(obstacles.size(), kMostListed)), "\n  "));
}

}  // namespace onnxsmith
