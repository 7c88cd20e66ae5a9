#pragma once

#include <memory>

#include "runtime/worker/backend.h"

namespace onnxsmith {

// OpenVINO through its C API. The device may be empty for the CPU, and goes by its name in any case.
std::unique_ptr<Backend> open_openvino(const std::string& library, const std::string& device);

}  // namespace onnxsmith
