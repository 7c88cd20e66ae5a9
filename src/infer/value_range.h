#pragma once

#include "ir/model.h"

namespace onnxsmith {

// What every element of an inferred value lies within. Worked out on first use and kept in the value, so a promise
// about an input is made by setting its `range` beforehand. A dynamic dim counts as below 2^31.
const ValueRange& range_of(const Value& value);

// The whole numbers that a type holds without a gap.
ValueRange whole_numbers_of(DType dtype);

// Whether the type holds every number of the range exactly.
bool fits(const ValueRange& range, DType dtype);

}  // namespace onnxsmith
