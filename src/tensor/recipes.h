#pragma once

#include "tensor/tensor.h"

// Tensors that are computed from others, a chunk at a time, when they are read.
namespace onnxsmith {

// Whether the transposition kernels take this tensor: a matrix with elements of 1 to 8 whole bytes.
bool is_transposable_matrix(const Tensor& tensor);

// How many rows of a matrix may be viewed at once within the bound on resident memory.
std::uint64_t rows_per_band(const Tensor& matrix);

Tensor transposed(const Tensor& matrix);

// Element i times factors[i / run % factors.size()], worked out in double and rounded once. For float types.
Tensor scaled(const Tensor& tensor, std::vector<double> factors, std::uint64_t run);

// Between  float types, rounding once.
Tensor converted(const Tensor& tensor, DType dtype);

// The 4-bit codes in a tensor of bytes, each less 8, as int4 of this shape.
Tensor centred_nibbles(const Tensor& bytes, Ints shape);

// What Cast gives between arithmetic types, computed at once. Nothing where the standard leaves it undefined.
std::optional<Tensor> cast_elements(const Tensor& tensor, DType dtype);

}  // namespace onnxsmith
