#include "transforms/edit/remove_zipmap.h"

#include <array>

#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"
#include "transforms/repair/declarations.h"

namespace onnxsmith {
namespace {

const Node* zipmap_before(const Value& output) {
  const Node* node = output.producer();
  while (node != nullptr && node->op == Op::Identity) node = node->input(0).producer();
  return node != nullptr && node->schema != nullptr && node->qualified_type() == "ai.onnx.ml.ZipMap" ? node : nullptr;
}

}  // namespace

void remove_zipmaps(Context& context) {
  Graph& graph = context.model.graph();
  const size_t steps = context.journal.steps().size();
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
    Value& maps = *graph.outputs()[slot];
    const Node* zipmap = zipmap_before(maps);
    if (zipmap == nullptr) continue;
    context.journal.perform(kRemoveZipMap, zipmap->name, [&] {
      Value& scores = context.model.edit(zipmap->input(0));
      // A model of classical operators alone may not import the default domain.
      if (graph.opset() == 0) graph.opsets.push_back({"", 13});
      Value& output = add_resolved_node(graph, Op::Identity, std::array{&scores}, {}, "").output();
      output.type = Type::tensor(DType::float32, scores.type.shape.value_or(Shape(2)));
      Graph::swap_names(maps, output);
      graph.result().set_input(slot, &output);
      graph.output_slots[slot].declared = {declaration_of(output).type, "", graph.output_slots[slot].declared.extra};
      prune(maps);
    });
  }
  if (context.journal.steps().size() == steps)
    context.journal.warn("--remove-zipmap found no output that a ZipMap makes");
  context.inferrer.infer_model();
}

}  // namespace onnxsmith
