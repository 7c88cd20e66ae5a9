#pragma once

#include <map>
#include <optional>
#include <string>

#include "tensor/tensor.h"

namespace onnxsmith {

// A value as ONNX's own checker and strict inference see it.
struct StrictValue {
  DType dtype = DType::undefined;  // undefined for all but tensors
  std::optional<Ints> shape;       // absent unless every dim is a number
};

struct StrictResult {
  std::string problem;  // empty if the model passes
  // The inputs, outputs and value_info of the main graph after inference, and every output of its nodes.
  std::map<std::string, StrictValue> values;
  std::string repeated_name;  // among the inputs, outputs and value_info
};

// Of a small binary model.
StrictResult infer_strictly(const std::string& bytes);

}  // namespace onnxsmith
