#include "transforms/simplify/inline_functions.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "ir/limits.h"
#include "ir/sort.h"
#include "ops/data_flow.h"
#include "ops/schema.h"
#include "rewrite/emit.h"
#include "rewrite/prune.h"
#include "rewrite/rewriter.h"
#include "transforms/simplify/dead_code.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {
namespace {

// How many nodes a copy would keep, if types, shapes and attributes are known where it is called.
size_t lasting_nodes(const Graph& body) {
  size_t count = 0;
  for (const Node* node : nodes_on_data(body)) {
    size_t cost = node->op == Op::Identity || node->op == Op::CastLike ? 0 : 1;
    for (const Graph* subgraph : node->subgraphs()) {
      size_t inside = 0;
      for_each_node(*subgraph, [&](const Node&) { ++inside; });
      cost = std::max(cost, inside);
    }
    count += cost;
  }
  return count;
}

// Whether every node of the body means the same under the caller's imports.
bool opsets_agree(Graph& body, const Graph& caller) {
  bool agree = true;
  for_each_node(body, [&](const Node& node) {
    const std::int64_t theirs = caller.opset(node.domain);
    agree = agree && (theirs == 0 || theirs == body.opset(node.domain) ||
                      (node.schema != nullptr && node.schema == find_schema(node.domain, node.op_type, theirs)));
  });
  return agree;
}

Outcome inline_call(const Node& call, Rewriter& rw) {
  return rw.replace(call, rw.emit_body(*call.function->body, operands_of(call), &call));
}

bool can_inline(const Node& call) {
  Graph& body = *call.function->body;
  const auto holds_graph = [](const Attribute& attribute) { return !attribute.graphs.empty(); };
  return call.inputs().size() <= body.inputs().size() && call.outputs().size() <= body.outputs().size() &&
         body.outputs().size() == body.visible_output_count() && std::ranges::none_of(call.attributes, holds_graph) &&
         std::ranges::none_of(call.function->attribute_defaults, holds_graph) && opsets_agree(body, call.graph());
}

void inline_calls(Context& context, size_t allowed_growth) {
  if (context.model.functions.empty() || !context.journal.is_enabled(kInlineFunctions)) return;
  std::map<const Function*, std::vector<Node*>> calls;
  for_each_node(context.model, [&](Node& node) {
    if (node.function != nullptr) calls[node.function].push_back(&node);
  });

  // Callees first, so that no call is copied before it is looked at.
  static const Rule rule{kInlineFunctions, {}, inline_call};
  Rewriter rewriter(context);
  const std::vector<Function*> order = callers_first(context.model);
  for (Function* function : std::views::reverse(order)) {
    const std::vector<Node*>& sites = calls[function];
    size_t size = 0;
    for_each_node(*function->body, [&](const Node&) { ++size; });
    if (sites.size() * lasting_nodes(*function->body) > sites.size() + size + allowed_growth) continue;
    // Nodes that would not last still double with each level of calls.
    if (context.model.node_id_limit() + sites.size() * size > kMaxNodes) continue;
    for (Node* call : sites) {
      if (call->is_erased() || is_dead(*call) || !can_inline(*call)) continue;
      for (const OpsetImport& import : function->body->opsets) {
        if (call->graph().opset(import.domain) == 0) call->graph().root().opsets.push_back(import);
      }
      rewriter.attempt(rule, *call);
    }
  }
  sort_nodes(context.model);
}

}  // namespace

void inline_functions(Context& context) { inline_calls(context, 0); }

void inline_all_functions(Context& context) {
  constexpr size_t kMostAddedNodes = 200'000;
  if (context.model.functions.empty()) return;
  inline_calls(context, kMostAddedNodes);
  remove_dead_code(context);
  lift_constants(context);
}

}  // namespace onnxsmith
