#pragma once

#include <filesystem>
#include <optional>

#include "format/read.h"
#include "format/staged_model.h"
#include "verify/candidate.h"

namespace onnxsmith {

// How a model's 16-bit floats are run. ONNX Runtime's CPU path carries most float16 values in float32, which hides
// overflow, and has next to no bfloat16 kernels.
enum class Arithmetic {
  native,
  widened,    // in float32
  simulated,  // in float32, rounded to the value's own type after every operator
};

// Whether the model's own file cannot be compared as it is: it draws random numbers, or its opset is too new.
bool needs_adapting(const Graph& graph);

// A file that runs a model with that arithmetic, with its random draws pinned, and at an opset that the bundled runtime
// loads if the model has an equal form there. It lasts as long as this object.
class Runnable {
 public:
  Runnable(const Candidate& written, Arithmetic arithmetic);
  // Writes the model, and changes it on the way.
  Runnable(Model& model, Arithmetic arithmetic);

  const std::filesystem::path& path() const { return staged_ ? staged_->runnable_path() : path_; }
  bool was_lowered() const { return lowered_ != nullptr; }

 private:
  void stage(Model& model, Arithmetic arithmetic);

  std::filesystem::path path_;
  LoadedModel loaded_;
  std::unique_ptr<Model> lowered_;
  std::optional<StagedModel> staged_;
};

}  // namespace onnxsmith
