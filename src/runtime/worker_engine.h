#pragma once

#include <memory>

#include "runtime/engine.h"

namespace onnxsmith {

struct EngineSetup {
  EngineKind kind = EngineKind::onnxruntime;
  // By default the first of library_paths() that loads.
  std::filesystem::path library;
  // By default the CPU.
  std::string provider;
  std::vector<std::filesystem::path> custom_ops;
};

// An engine in a child process, since it can crash, hang or allocate 40 GB. The child starts on first use, and again
// after a crash.
std::unique_ptr<Engine> make_engine(EngineSetup setup, RuntimeBudget budget);

}  // namespace onnxsmith
