#pragma once

#include <string>
#include <vector>

#include "runtime/engine_kind.h"

namespace onnxsmith {

// In the libexec of this installation, or else where the build left it.
std::string worker_path();

// The libraries to try, in order: those of the user's Python environments, which they will deploy on, and then the
// bundled ONNX Runtime. OpenVINO is not bundled, so there may be none.
std::vector<std::string> library_paths(EngineKind kind);

}  // namespace onnxsmith
