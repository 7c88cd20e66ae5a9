#pragma once

#include <cstdint>

#include "format/read.h"
#include "ir/model.h"
#include "onnxsmith/report.h"

namespace onnxsmith {

ModelSummary summarize(Model& model, std::uint64_t bytes);
// Of the file as it was read.
ModelSummary summarize(const LoadedModel& loaded);

// Whether any value has the type. The model must be inferred.
bool has_dtype(const Model& model, DType dtype);
inline bool has_half_floats(const Model& model) {
  return has_dtype(model, DType::float16) || has_dtype(model, DType::bfloat16);
}

}  // namespace onnxsmith
