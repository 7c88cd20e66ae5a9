#pragma once

#include <cstdint>

#include "tensor/tensor.h"

// Tells whether tensors are the same, bit for bit, reading as little as it can. A hash only ever rules out.
namespace onnxsmith {

bool identical(const Tensor& a, const Tensor& b);

// `a` must be a transposable matrix.
bool is_transpose_of(const Tensor& a, const Tensor& b);

// Of the type and shape; of those and a few elements; of those and all elements.
std::uint64_t layout_hash(const Tensor& tensor);
std::uint64_t sample_hash(const Tensor& tensor);
std::uint64_t full_hash(const Tensor& tensor);
// Of 8 stretches across it.
std::uint64_t wide_sample_hash(const Tensor& tensor);

}  // namespace onnxsmith
