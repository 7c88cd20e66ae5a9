#include "verify/runnable.h"

#include "ir/model_copy.h"
#include "ops/runtime_schema.h"
#include "transforms/opset/change_opset.h"
#include "transforms/repair/repair_structure.h"
#include "transforms/retype/widen.h"
#include "verify/pinned_draws.h"

namespace onnxsmith {

namespace {

bool is_too_new(const Graph& graph) {
  return graph.opset() > newest_runtime_opset() && graph.opset() <= newest_opset("");
}

// Null if a node has no earlier form. A newer runtime may still run it.
std::unique_ptr<Model> at_runtime_opset(const Model& model) try {
  std::unique_ptr<Model> copy = clone(model);
  Context context(*copy);
  context.inferrer.infer_model();
  change_opset(context, newest_runtime_opset());
  return copy;
} catch (const Error&) {
  return nullptr;
}

}  // namespace

bool needs_adapting(const Graph& graph) { return has_draws_to_pin(graph) || is_too_new(graph); }

Runnable::Runnable(const Candidate& written, Arithmetic arithmetic) : path_(written.path) {
  if (arithmetic == Arithmetic::native && !needs_adapting(written.model.graph())) return;
  loaded_ = read_model(path_);
  Context context(*loaded_.model);
  repair_structure(context, loaded_.notes);
  stage(*loaded_.model, arithmetic);
}

Runnable::Runnable(Model& model, Arithmetic arithmetic) { stage(model, arithmetic); }

void Runnable::stage(Model& model, Arithmetic arithmetic) {
  pin_draws(model.graph());
  if (arithmetic != Arithmetic::native) widen_for_running(model, arithmetic == Arithmetic::simulated);
  if (is_too_new(model.graph())) lowered_ = at_runtime_opset(model);
  staged_.emplace(lowered_ ? *lowered_ : model, std::filesystem::path(), Storage::binary);
  staged_->write();
}

}  // namespace onnxsmith
