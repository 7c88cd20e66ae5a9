#pragma once

#include <cstdint>

#include "ir/model.h"
#include "onnxsmith/report.h"

namespace onnxsmith {

ModelSummary summarize(Model& model, std::uint64_t bytes);

// Whether any value has the type. The model must be inferred.
bool has_dtype(Model& model, DType dtype);
inline bool has_half_floats(Model& model) {
  return has_dtype(model, DType::float16) || has_dtype(model, DType::bfloat16);
}

}  // namespace onnxsmith
