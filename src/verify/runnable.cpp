#include "verify/runnable.h"

#include "transforms/repair/repair_structure.h"
#include "transforms/retype/widen.h"
#include "verify/pinned_draws.h"

namespace onnxsmith {

Runnable::Runnable(const Candidate& written, Arithmetic arithmetic) : path_(written.path) {
  if (arithmetic == Arithmetic::native && !has_draws_to_pin(written.model.graph())) return;
  loaded_ = read_model(path_);
  Context context(*loaded_.model);
  repair_structure(context, loaded_.notes);
  stage(*loaded_.model, arithmetic);
}

Runnable::Runnable(Model& model, Arithmetic arithmetic) { stage(model, arithmetic); }

void Runnable::stage(Model& model, Arithmetic arithmetic) {
  pin_draws(model.graph());
  if (arithmetic != Arithmetic::native) widen_for_running(model, arithmetic == Arithmetic::simulated);
  staged_.emplace(model, std::filesystem::path(), Storage::binary);
  staged_->write();
}

}  // namespace onnxsmith
