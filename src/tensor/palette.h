#pragma once

#include <optional>

#include "tensor/tensor.h"

namespace onnxsmith {

// A tensor of at most 256 distinct elements, told apart by their bits.
struct Palette {
  Tensor entries;  // 1-D
  Tensor codes;    // uint8, in the tensor's shape; a recipe
};

// For elements of 2 to 8 whole bytes. It stops reading at the first element too many.
std::optional<Palette> palette_of(const Tensor& tensor);

// The tensor with each axis along which nothing changes cut to one element. For elements of whole bytes.
Tensor without_repetition(const Tensor& tensor);

}  // namespace onnxsmith
