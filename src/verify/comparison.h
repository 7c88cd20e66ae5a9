#pragma once

#include <string>

#include "runtime/ort/protocol.h"

namespace onnxsmith {

struct Difference {
  // The largest difference as a share of the largest expected magnitude. Infinite where types, shapes, NaNs,
  // infinities or anything but floats disagree.
  double error = 0;
  std::string where;
};

// The magnitude counts as at least `least_scale`.
Difference compare(const RuntimeValue& expected, const RuntimeValue& actual, double least_scale = 0);

// An inner value keeps its numbers under its name, but may have been narrowed.
RuntimeValue in_type_of(DType dtype, RuntimeValue data);

// Of types and ranks alone, and with `with_sizes` of shapes.
Difference compare_layout(const RuntimeValue& expected, const RuntimeValue& actual, bool with_sizes);

}  // namespace onnxsmith
