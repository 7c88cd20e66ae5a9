#pragma once

#include <string>

#include "runtime/protocol.h"

namespace onnxsmith {

struct Difference {
  // The largest difference as a share of the largest expected magnitude. Infinite where types, shapes, NaNs,
  // infinities or anything but floats disagree.
  double error = 0;
  std::string where;
};

// The magnitude counts as at least `least_scale`.
Difference compare(const Datum& expected, const Datum& actual, double least_scale = 0);

// An inner value keeps its numbers under its name, but may have been narrowed.
Datum in_type_of(DType dtype, Datum datum);

// Of types and ranks alone, and with `with_sizes` of shapes.
Difference compare_layout(const Datum& expected, const Datum& actual, bool with_sizes);

}  // namespace onnxsmith
