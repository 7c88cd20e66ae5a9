#pragma once

#include <cstdint>

#include "ir/model.h"
#include "onnxsmith/report.h"

namespace onnxsmith {

ModelSummary summarize(Model& model, std::uint64_t bytes);

// Whether any value is float16 or bfloat16. The model must be inferred.
bool has_half_floats(Model& model);

}  // namespace onnxsmith
