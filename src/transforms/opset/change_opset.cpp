#include "transforms/opset/change_opset.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "ops/resolve.h"
#include "ops/schema.h"
#include "transforms/opset/opset_lowering.h"
#include "transforms/opset/opset_raising.h"

namespace onnxsmith {
namespace {

std::int64_t ir_version_for(std::int64_t opset) {
  constexpr std::array<std::int64_t, 10> kFirstOpsetOfIr{9, 10, 11, 12, 15, 19, 21, 23, 24, 25};  // from IR 4 on
  return 3 + (std::ranges::upper_bound(kFirstOpsetOfIr, opset) - kFirstOpsetOfIr.begin());
}

// A runtime that needs the earlier opset refuses a later IR version too.
void match_ir_version(Model& model, std::int64_t from, std::int64_t to) {
  if (to > from) model.ir_version = std::max(model.ir_version, ir_version_for(to));
  if (to < from && model.functions.empty()) model.ir_version = std::min(model.ir_version, ir_version_for(to));
}

void convert(Graph& root, std::int64_t opset, std::vector<std::string>& obstacles) {
  const std::int64_t from = root.opset();
  std::set<const Node*> ill_typed;
  for_each_node(root, [&](const Node& node) {
    if (type_violation(node)) ill_typed.insert(&node);
  });
  // Lowering a node may add others, in the form of the later opset.
  std::set<std::uint32_t> done;
  for (size_t count = SIZE_MAX; std::exchange(count, done.size()) != done.size();) {
    std::vector<Node*> nodes;
    for_each_node(root, [&](Node& node) { nodes.push_back(&node); });
    for (Node* node : nodes) {
      if (node->is_erased() || !node->domain.empty() || node->function != nullptr || !done.insert(node->id()).second)
        continue;
      const std::string problem =
          opset > from ? std::string(raise_to_opset(*node, from, opset)) : lower_to_opset(*node, from, opset);
      if (!problem.empty()) obstacles.push_back(fmt::format("the {}: {}", node->describe(), problem));
    }
    if (opset > from) break;
  }

  std::ranges::find(root.opsets, "", &OpsetImport::domain)->version = opset;
  const bool has_obstacles = !obstacles.empty();
  for_each_node(root, [&](Node& node) {
    if (node.function != nullptr) return;
    std::optional<std::string> problem = resolve_operator(node);
    if (!problem && !ill_typed.contains(&node)) problem = type_violation(node);
    if (problem && !has_obstacles) obstacles.push_back(fmt::format("the {}: {}", node.describe(), *problem));
  });
}

}  // namespace

void check_opset_request(std::int64_t current, std::int64_t wanted) {
  constexpr std::int64_t kOldestRaised = 7;
  constexpr std::int64_t kOldestReached = 9;
  if (wanted > newest_opset(""))
    fail_usage("--opset {} is newer than this onnxsmith knows\nGive at most {}.", wanted, newest_opset(""));
  if (wanted < current && current > newest_opset(""))
    fail_usage(
        "opset {} is newer than this onnxsmith knows, so it cannot be lowered\nExport the model at an earlier one.",
        current);
  if (wanted < current && wanted < kOldestReached)
    fail_usage("--opset {} is too old to lower a model to\nGive at least {}.", wanted,
               std::min(current, kOldestReached));
  if (current < kOldestRaised && wanted > current)
    fail_usage("opset {} is too old to be raised\nExport the model again at opset 7 or later.", current);
}

void change_opset(Context& context, std::int64_t opset) {
  const bool lowers = opset < context.model.graph().opset();
  std::vector<std::string> obstacles;
  for (Graph* root : context.model.roots()) {
    const std::int64_t from = root->opset();
    if (from == 0 || from == opset) continue;
    match_ir_version(context.model, from, opset);
    context.journal.record(opset > from ? kRaiseOpset : kLowerOpset, fmt::format("opset {} to {}", from, opset));
    convert(*root, opset, obstacles);
  }
  if (obstacles.empty()) return;

  constexpr size_t kMostListed = 5;
  fail_usage(
      "the model cannot be {} to opset {}, because of {}\n  {}\nNothing was written. Leave --opset out, or give a {} "
      "one.",
      lowers ? "lowered" : "raised", opset, counted(obstacles.size(), "node"),
      join(std::span(obstacles).first(std::min(obstacles.size(), kMostListed)), "\n  "), lowers ? "higher" : "lower");
}

}  // namespace onnxsmith
