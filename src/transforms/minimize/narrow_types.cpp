#include "transforms/minimize/narrow_types.h"

#include "ir/sort.h"
#include "ops/resolve.h"
#include "rewrite/graph_edits.h"
#include "rewrite/node_edits.h"
#include "rewrite/prune.h"
#include "tensor/recipes.h"
#include "transforms/minimize/type_plan.h"

namespace onnxsmith {
namespace {

Value& cast_of(Value& source, DType dtype) {
  Graph& graph = source.graph();
  const std::string stem = source.name() + "_" + std::string(name_of(dtype));
  if (source.constant() != nullptr) return graph.add_constant(cast_elements(*source.constant(), dtype).value(), stem);
  Node& cast = add_resolved_node(graph, Op::Cast, std::array{&source}, {{"to", dtype}}, source.name() + "_");
  graph.rename(cast.output(), stem);
  cast.output().type = Type::tensor(dtype, source.type.shape);
  cast.output().range = source.range;
  return cast.output();
}

void connect(const TypePlan& plan, const TypePlan::Stream& stream, std::vector<Value*>& released) {
  Value& source = *stream.source;
  if (const DType made = plan.type_of(stream.made); stream.made.choice && made != source.dtype()) {
    source.type.dtype = made;
    source.contents.reset();
    if (source.declared) source.declared->type.dtype = made;
  }
  std::map<DType, Value*> versions{{source.dtype(), &source}, {DType::undefined, &source}};
  // A Cast that is there already keeps serving, under its name.
  for (const auto& [node, slot, side] : stream.readings) {
    Value& read = node->input(slot);
    if (read.producer_if(Op::Cast) != nullptr && &read.producer()->input(0) == &source)
      versions.try_emplace(read.dtype(), &read);
  }
  for (const auto& [node, slot, side] : stream.readings) {
    Value*& version = versions[plan.type_of(side)];
    if (version == nullptr) version = &cast_of(source, plan.type_of(side));
    Value& old = node->input(slot);
    if (version == &old) continue;
    if (node->is_result() && node->graph().is_main() && !version->is_output()) Graph::swap_names(old, *version);
    node->set_input(slot, version);
    released.push_back(&old);
  }
}

}  // namespace

void narrow_types(Context& context) {
  if (!context.journal.is_enabled(kNarrowTypes)) return;
  const TypePlan plan(context.model.graph(), context.journal, *context.constraints);
  std::vector<std::pair<Node*, Op>> changed;
  for (const auto& [node, original, chosen, options] : plan.choices()) {
    if (chosen == original) continue;
    context.journal.record(kNarrowTypes, node->name);
    changed.emplace_back(node, chosen == DType::boolean ? logical_form(*node) : Op::Other);
    if (node->op == Op::Cast) set(*node, {"to", chosen});
  }
  if (changed.empty()) return;

  std::vector<Value*> released;
  for (const TypePlan::Stream& stream : plan.streams()) connect(plan, stream, released);
  for (const auto& [node, logical] : changed) {
    if (logical == Op::Other) continue;
    if (logical == Op::Not) {
      released.push_back(&node->input(0));
      node->set_input(0, &node->input(1));
      node->keep_inputs(1);
    }
    set_operator(*node, logical);
    resolve_operator(*node);
  }
  for (Value* value : released) prune(*value);
  sort_nodes(context.model);
  context.inferrer.infer_model();
}

}  // namespace onnxsmith
