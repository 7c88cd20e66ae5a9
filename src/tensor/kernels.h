#pragma once

#include <cstddef>
#include <string_view>

// Vector kernels, chosen for the CPU at run time. No pointer needs any alignment.
namespace onnxsmith {

bool equal_bytes(std::string_view a, std::string_view b);

// Part of a row-major matrix.
struct MatrixView {
  const char* data;
  size_t row_stride;  // in bytes
  size_t rows;
  size_t columns;
  size_t element_bytes;  // 1, 2, 4 or 8
};

// Writes the transpose of `source`, with rows `target_stride` bytes apart.
void transpose_matrix(const MatrixView& source, char* target, size_t target_stride);

// Whether `other`, with rows `other_stride` bytes apart, holds the transpose of `source`.
bool equals_transposed(const MatrixView& source, const char* other, size_t other_stride);

}  // namespace onnxsmith
