#pragma once

#include <string>
#include <vector>

namespace onnxsmith {

// In the libexec of this installation, or else where the build left it.
std::string worker_path();

// The ONNX Runtime libraries to try, in order: those of the user's Python environments, which they will deploy on, and
// then the bundled one.
std::vector<std::string> runtime_paths();

}  // namespace onnxsmith
