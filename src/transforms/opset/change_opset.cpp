#include "transforms/opset/change_opset.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "ops/resolve.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"
#include "transforms/expand/expand_rules.h"
#include "transforms/opset/ir_version.h"
#include "transforms/opset/legacy_forms.h"
#include "transforms/opset/opset_lowering.h"
#include "transforms/opset/opset_raising.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kFirstModernOpset = 7;

// A runtime that needs the earlier opset refuses a later IR version too.
void match_ir_version(Model& model, std::int64_t from, std::int64_t to) {
  if (to > from) model.ir_version = std::max(model.ir_version, ir_version_for(to));
  if (to <= from)
    model.ir_version = std::min(model.ir_version, std::max(ir_version_for(to), oldest_ir_version(model).version));
}

// Old operators broadcast by attribute, so each is raised as inference reaches it, with the ranks of its inputs.
void raise_legacy_graphs(Context& context, std::vector<std::string>& obstacles) {
  std::map<std::uint32_t, std::int64_t> opsets;  // by node id
  for (Graph* root : context.model.roots()) {
    if (root->opset() == 0 || root->opset() >= kFirstModernOpset) continue;
    for_each_node(*root, [&](const Node& node) {
      if (node.domain.empty() && node.function == nullptr) opsets[node.id()] = root->opset();
    });
    std::ranges::find(root->opsets, "", &OpsetImport::domain)->version = kFirstModernOpset;
  }
  if (opsets.empty()) return;
  context.inferrer.infer_model([&](Node& node) {
    const auto entry = opsets.extract(node.id());
    if (entry.empty()) return;
    const std::uint32_t first_added = context.model.node_id_limit();
    const std::string_view problem = is_standard_operator(node) ? raise_legacy_form(node, entry.mapped()) : "";
    if (!problem.empty()) obstacles.push_back(fmt::format("the {}: {}", node.describe(), problem));
    for (std::uint32_t id = first_added; id < context.model.node_id_limit(); ++id) {
      resolve_operator(context.model.node(id));
      context.inferrer.infer_node(context.model.node(id));
    }
    resolve_operator(node);
  });
}

[[noreturn]] void refuse_change(bool lowers, std::int64_t opset, std::span<const std::string> obstacles) {
  constexpr size_t kMostListed = 5;
  fail_usage(
      "the model cannot be {} to opset {}, because of {}\n  {}\nNothing was written. Leave --opset out, or give a {} "
      "one.",
      lowers ? "lowered" : "raised", opset, counted(obstacles.size(), "node"),
      join(obstacles.first(std::min(obstacles.size(), kMostListed)), "\n  "), lowers ? "higher" : "lower");
}

void convert(Graph& root, std::int64_t opset, std::vector<std::string>& obstacles) {
  const std::int64_t from = root.opset();
  std::set<const Node*> ill_typed;
  for_each_node(root, [&](const Node& node) {
    if (standard_violation(node)) ill_typed.insert(&node);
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
    if (!problem && !ill_typed.contains(&node)) problem = standard_violation(node);
    if (problem && !has_obstacles) obstacles.push_back(fmt::format("the {}: {}", node.describe(), *problem));
  });
}

}  // namespace

void check_opset_request(std::int64_t current, std::int64_t wanted) {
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
  if (wanted > current && wanted < kFirstModernOpset && current > 0)
    fail_usage("--opset {} is too old to raise a model to\nGive at least {}.", wanted, kFirstModernOpset);
}

void change_opset(Context& context, std::int64_t opset) {
  const std::int64_t present = context.model.graph().opset();
  std::vector<std::string> obstacles;
  for (const Graph* root : context.model.roots()) {
    if (root->opset() != 0 && root->opset() != opset)
      context.journal.record(opset > root->opset() ? kRaiseOpset : kLowerOpset,
                             fmt::format("opset {} to {}", root->opset(), opset));
  }
  if (opset >= kFirstModernOpset) raise_legacy_graphs(context, obstacles);
  for (Graph* root : context.model.roots()) {
    if (root->opset() != 0 && root->opset() != opset) convert(*root, opset, obstacles);
  }
  if (!obstacles.empty()) refuse_change(opset < present, opset, obstacles);
  const std::int64_t ir_version = context.model.ir_version;
  if (present != 0) match_ir_version(context.model, present, opset);
  if (present == opset && context.model.ir_version != ir_version)
    context.journal.record(kSetIrVersion, fmt::format("IR version {} to {}", ir_version, context.model.ir_version));
}

void replace_retired_operators(Context& context) {
  expand_retired_operators(context);
  std::vector<std::string> obstacles;
  for_each_node(context.model, [&](const Node& node) {
    if (is_retired(node))
      obstacles.push_back(fmt::format("the {}: the operator was retired at opset 10", node.describe()));
  });
  if (!obstacles.empty()) refuse_change(false, context.model.graph().opset(), obstacles);
}

}  // namespace onnxsmith
