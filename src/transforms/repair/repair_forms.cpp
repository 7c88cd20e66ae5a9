#include "transforms/repair/repair_forms.h"

#include <algorithm>

#include "ops/resolve.h"
#include "rewrite/prune.h"
#include "transforms/opset/legacy_forms.h"
#include "transforms/opset/opset_lowering.h"
#include "transforms/opset/opset_raising.h"

namespace onnxsmith {
namespace {

bool move_form(Node& node, std::int64_t from) {
  constexpr std::int64_t kFirstModernOpset = 7;
  const std::int64_t to = node.graph().opset();
  if (from < kFirstModernOpset && !raise_legacy_form(node, from).empty()) return false;
  from = std::max(from, kFirstModernOpset);
  if (resolve_operator(node, from)) return false;
  if (from < to ? !raise_to_opset(node, from, to).empty() : !lower_to_opset(node, from, to).empty()) return false;
  return node.is_erased() || (!resolve_operator(node) && node.schema != nullptr);
}

}  // namespace

void repair_form(Node& node, Context& context) {
  const std::optional<std::int64_t> form = opset_of_form(node);
  if (!form) return;
  Graph& graph = node.graph();
  const std::vector<Value*> inputs = node.inputs();
  const std::vector<Attribute> attributes = node.attributes;
  const std::string op_type = node.op_type;
  // It keeps the inputs from being pruned by an attempt that fails.
  Node& keeper = graph.add_node(&node);
  for (size_t slot = 0; slot < inputs.size(); ++slot) keeper.set_input(slot, inputs[slot]);
  if (move_form(node, *form)) {
    context.journal.record(kMatchOpsetForm, node.name);
  } else {
    node.keep_inputs(0);
    for (size_t slot = 0; slot < inputs.size(); ++slot) node.set_input(slot, inputs[slot]);
    node.attributes = attributes;
    node.op_type = op_type;
    if (const auto problem = resolve_operator(node)) refuse_invalid_node(node, *problem);
  }
  std::vector<Node*> added;
  for (std::uint32_t id = keeper.id() + 1; id < context.model.node_id_limit(); ++id)
    added.push_back(&context.model.node(id));
  graph.erase(keeper);
  for (Node* each : added) {
    if (each->is_erased()) continue;
    // Those that lowering adds have the form of the later opset too.
    if (*form > graph.opset() && !resolve_operator(*each, *form)) lower_to_opset(*each, *form, graph.opset());
    resolve_operator(*each);
    context.inferrer.infer_node(*each);
  }
  for (Value* input : inputs) {
    if (input != nullptr) prune(*input);
  }
}

}  // namespace onnxsmith
