#pragma once

#include <optional>

#include "rewrite/constraints.h"

namespace onnxsmith {

// What one of ONNX Runtime's CPU kernels refuses, though the standard allows it.
std::optional<Violation> cpu_kernel_limit(const Node& node);

}  // namespace onnxsmith
