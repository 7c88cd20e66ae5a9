#pragma once

#include <memory>

#include "runtime/engine.h"

namespace onnxsmith {

// ONNX Runtime in a child process, since it can crash, hang or allocate 40 GB. The child starts on first use, and again
// after a crash. Without a `library`, it is the first of runtime_paths() that loads. Without a `provider`, it is the
// CPU.
std::unique_ptr<Engine> make_ort_engine(std::filesystem::path library, RuntimeBudget budget, std::string provider = {},
                                        std::vector<std::filesystem::path> custom_ops = {});

}  // namespace onnxsmith
