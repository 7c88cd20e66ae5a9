#pragma once

#include "runtime/openvino/worker/c_api.h"
#include "runtime/runtime_value.h"

namespace onnxsmith {

// Both copy, and throw std::runtime_error for what the C API cannot pass: containers, strings and some rare types.
std::shared_ptr<ov::Tensor> to_openvino(const ov::Api& api, const RuntimeValue& data);
Tensor from_openvino(const ov::Api& api, const ov::Tensor& tensor);

}  // namespace onnxsmith
