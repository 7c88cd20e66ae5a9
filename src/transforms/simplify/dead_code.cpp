#include "transforms/simplify/dead_code.h"

#include <set>

#include "ir/sort.h"
#include "rewrite/prune.h"

namespace onnxsmith {
namespace {

// Backwards, so that each node's readers have gone before it is looked at.
void sweep(Graph& graph, Journal& journal) {
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) nodes.push_back(&node);
  for (auto each = nodes.rbegin(); each != nodes.rend(); ++each) {
    Node& node = **each;
    if (is_dead(node) && journal.perform(kRemoveDeadNodes, node.name, [&] { graph.erase(node); })) continue;
    for (Graph* subgraph : node.subgraphs()) sweep(*subgraph, journal);
  }
  for (Value* value : graph.initializers()) {
    if (value->uses().empty() && !value->is_input())
      journal.perform(kRemoveDeadWeights, value->name(), [&] { graph.erase(*value); });
  }
}

void remove_dead_functions(Model& model, Journal& journal) {
  // A hidden output may mean a training graph, whose calls are not seen here.
  if (model.functions.empty() || model.graph().visible_output_count() < model.graph().outputs().size()) return;
  std::set<const Function*> called;
  const auto note_calls = [&](Graph& root) {
    for_each_node(root, [&](const Node& node) { called.insert(node.function); });
  };
  note_calls(model.graph());
  for (Function* function : callers_first(model)) {
    if (called.contains(function) ||
        !journal.perform(kRemoveDeadFunctions, function->name, [&] { function->body->clear(); })) {
      called.insert(function);
      note_calls(*function->body);
    }
  }
  model.functions.remove_if([&](const Function& function) { return !called.contains(&function); });
}

}  // namespace

void remove_dead_code(Context& context) {
  for (Graph* root : context.model.roots()) sweep(*root, context.journal);
  remove_dead_functions(context.model, context.journal);
}

}  // namespace onnxsmith
