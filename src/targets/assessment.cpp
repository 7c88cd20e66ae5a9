#include "targets/assessment.h"

#include <algorithm>

namespace onnxsmith {
namespace {

// Pieces merge wherever that makes no cycle, so their number is that of the stretches on the worst path.
std::uint64_t count_pieces(const Graph& graph, const std::vector<bool>& is_refused) {
  std::vector<std::uint64_t> piece(is_refused.size());  // that holds the node, or comes last before it
  std::uint64_t pieces = 0;
  for (const Node& node : graph.nodes()) {
    const std::vector<const Value*> read = dependencies(node);
    const bool is_on_target = !is_refused[node.id()];
    bool has_data = false;
    for (const Value* value : read) {
      const Node* source = value->producer();
      has_data = has_data ||
                 (source != nullptr ? piece[source->id()] > 0 || is_refused[source->id()] : !value->is_initializer());
      if (source != nullptr)
        piece[node.id()] =
            std::max(piece[node.id()], piece[source->id()] + (is_on_target && is_refused[source->id()] ? 1 : 0));
    }
    if (is_on_target && has_data)
      pieces = std::max(pieces, piece[node.id()] = std::max<std::uint64_t>(piece[node.id()], 1));
  }
  return pieces;
}

}  // namespace

TargetSummary assess_nodes(Model& model, const NamedTarget& target, std::vector<Finding>& findings) {
  std::vector<bool> is_refused(model.node_id_limit());
  for_each_node(model, [&](const Node& node) {
    for (Violation& violation : target.target->violations(node)) {
      findings.push_back({violation.severity, std::string(violation.code), node.name, std::move(violation.message)});
      // A node with subgraphs is taken whole or not at all.
      for (const Node* holder = &node; violation.is_refusal && holder != nullptr; holder = holder->graph().owner())
        is_refused[holder->id()] = true;
    }
  });
  return {target.name, target.target->source(), count_pieces(model.graph(), is_refused)};
}

void sort_findings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
}

}  // namespace onnxsmith
