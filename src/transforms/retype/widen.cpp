#include "transforms/retype/widen.h"

#include "infer/runtime_shapes.h"
#include "transforms/simplify/inline_functions.h"

namespace onnxsmith {

void prepare_for_retyping(Context& context) {
  inline_all_functions(context);
  context.inferrer.infer_model(deduce_unknown_types);
  context.inferrer.infer_model();
}

Retyping widening() {
  return {is_half, DType::float32, [](const Node&) { return true; }};
}

void widen_for_running(Model& model, bool with_rounding) {
  Context context(model);
  context.inferrer.infer_model();
  prepare_for_retyping(context);
  Retyping how = widening();
  how.keeps_rounding = with_rounding;
  how.keeps_weights = true;
  retype(model, how);
  for_each_graph(model.graph(), [](Graph& graph) {
    for_each_value(graph, [](Value& value) {
      if (!value.is_input() && (value.producer() == nullptr || is_inferred(*value.producer()))) value.declared.reset();
    });
  });
}

}  // namespace onnxsmith
