#pragma once

#include <cstdint>
#include <vector>

#include "tensor/tensor.h"

namespace onnxsmith {

// What a model takes or gives.
struct RuntimeValue {
  enum class Kind : std::int64_t { none, tensor, sequence, map };

  RuntimeValue() = default;
  RuntimeValue(Tensor data) : kind(Kind::tensor), tensor(std::move(data)) {}

  Kind kind = Kind::none;
  Tensor tensor;
  std::vector<RuntimeValue> items;  // of a sequence; for a map, its keys and its values
};

}  // namespace onnxsmith
