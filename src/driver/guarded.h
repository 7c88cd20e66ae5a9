#pragma once

#include <filesystem>

#include "base/fail.h"
#include "base/text.h"

namespace onnxsmith {

// Calls `work`, and turns what the standard library may throw into an Error.
template <class Work>
auto guarded(Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail_input(
        "there is not enough memory for this model's graph or samples\nFree some, or use smaller samples or "
        "--no-verify.");
  } catch (const std::filesystem::filesystem_error& error) {
    fail_input("cannot use {}: {}\nCheck the path and its permissions.", quote(error.path1().string()),
               error.code().message());
  }
}

}  // namespace onnxsmith
