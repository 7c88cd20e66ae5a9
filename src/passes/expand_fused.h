#pragma once

#include "ir/model.h"

namespace onnxsmith {

// Spells out ONNX Runtime's FusedConv, which a model saved by its optimizer is full of, in standard operators.
// Those can change their type, and the runtime fuses them again when it loads the model.
void expand_fused_convolutions(Model& model);

}  // namespace onnxsmith
