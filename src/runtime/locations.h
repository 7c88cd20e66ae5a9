#pragma once

#include <string>

namespace onnxsmith {

// In the running program's ../libexec, or else where the build left it.
std::string worker_path();

// The ONNX Runtime library that the build found.
std::string bundled_runtime_path();

}  // namespace onnxsmith
