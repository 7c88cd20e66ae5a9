#pragma once

#include <string>

#include "runtime/runtime_value.h"

namespace onnxsmith {

struct Difference {
  // The largest difference as a share of the largest expected magnitude. Infinite where types, shapes, NaNs,
  // infinities or anything but floats disagree.
  double error = 0;
  std::string where;
};

// The elements of a float32 tensor.
std::vector<float> floats_in(const Tensor& tensor);

// Calls `visit` with the elements of each tensor, all as floats or all as doubles. They must be of one arithmetic type.
template <class Visit, class... Others>
auto with_numbers(Visit visit, const Tensor& first, const Others&... others) {
  if (first.dtype() == DType::float32) return visit(floats_in(first), floats_in(others)...);
  return visit(first.doubles(), others.doubles()...);
}

// As "[0,3]: expected 1, got 1.5".
std::string describe_element(const Ints& shape, size_t index, double expected, double actual);

// The magnitude counts as at least `least_scale`.
Difference compare(const RuntimeValue& expected, const RuntimeValue& actual, double least_scale = 0);

// The share of the elements whose difference is over the tolerance, from 0 to 1.
double share_beyond(const RuntimeValue& expected, const RuntimeValue& actual, double tolerance);
// An inner value keeps its numbers under its name, but may have been narrowed.
RuntimeValue in_type_of(DType dtype, RuntimeValue data);

// Of types and ranks alone, and with `with_sizes` of shapes.
Difference compare_layout(const RuntimeValue& expected, const RuntimeValue& actual, bool with_sizes);

}  // namespace onnxsmith
