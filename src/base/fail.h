#pragma once

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "onnxsmith/error.h"

// A message gives the cause on its first line, and the next step on a second.
namespace onnxsmith {

template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ErrorKind::usage, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_input(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ErrorKind::input, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_output(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ErrorKind::output, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace onnxsmith
