#pragma once

#include "ir/model.h"

namespace onnxsmith {

// For weighing tensors against each other. A dynamic dim counts as the file declares it, or else as 32.
inline double nominal_elements(const Value& value) {
  constexpr std::int64_t kNominalSize = 32;
  if (value.shape() == nullptr) return kNominalSize * kNominalSize;
  const Shape* declared =
      value.declared && value.declared->type.shape && value.declared->type.shape->size() == value.shape()->size()
          ? &*value.declared->type.shape
          : value.shape();
  double count = 1;
  for (size_t axis = 0; axis < declared->size(); ++axis) {
    const std::int64_t size = (*value.shape())[axis].constant().value_or((*declared)[axis].constant().value_or(-1));
    count *= static_cast<double>(size >= 0 ? size : kNominalSize);
  }
  return count;
}

inline double nominal_bytes(const Value& value, DType dtype) { return nominal_elements(value) * bit_width(dtype) / 8; }
inline double nominal_bytes(const Value& value) { return nominal_bytes(value, value.dtype()); }

}  // namespace onnxsmith
