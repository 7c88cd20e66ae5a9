#pragma once

#include <cstddef>

#include "tensor/dtype.h"

// Vector kernels between float32 and the 16-bit floats, chosen for the CPU at run time. No pointer needs alignment.
namespace onnxsmith {

// Rounds to nearest even, and overflows to infinity, as Cast does.
void narrow_floats(DType half, const char* source, size_t count, char* target);
void widen_floats(DType half, const char* source, size_t count, char* target);

// Multiplies float32 elements in double, and rounds once. In place or not.
void scale_floats(const char* source, size_t count, double factor, char* target);

// Of float32 elements. Infinities and NaNs do not count.
float largest_magnitude(const char* source, size_t count);
// Rounds float32 elements to the type's nearest, in place or not, and returns their largest magnitude before that.
float round_floats(DType type, const float* source, size_t count, float* target);

}  // namespace onnxsmith
