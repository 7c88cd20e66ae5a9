#include "runtime/locations.h"

#include <filesystem>

#include "base/system.h"

namespace onnxsmith {

std::string worker_path() {
  const auto beside =
      std::filesystem::path(executable_path()).parent_path().parent_path() / "libexec/onnxsmith-runtime";
  std::error_code ignored;
  return beside.is_absolute() && std::filesystem::exists(beside, ignored) ? beside.string() : ONNXSMITH_WORKER;
}

std::string bundled_runtime_path() { return ONNXSMITH_RUNTIME; }

}  // namespace onnxsmith
