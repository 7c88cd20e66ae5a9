#pragma once

#include <span>

#include "tensor/strides.h"
#include "tensor/tensor.h"

// Recipes that move elements of whole bytes about, a chunk at a time.
namespace onnxsmith {

Tensor picked(const Tensor& tensor, const Strides& view);

// The parts must agree in type, and in shape off the axis.
Tensor concatenated(std::span<const Tensor> parts, size_t axis);

}  // namespace onnxsmith
