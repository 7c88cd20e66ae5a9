#include "runtime/ort/worker/wording.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace onnxsmith {
namespace {

using Sign = Wording::Sign;

constexpr std::array kSigns{
    Sign{"bad_alloc", Status::out_of_memory},
    Sign{"Failed to allocate memory", Status::out_of_memory},
    Sign{"Cannot allocate memory", Status::out_of_memory},
    Sign{"official support for domain", Status::model_too_new},
    Sign{"Unsupported model IR version", Status::model_too_new},
    Sign{"not a registered", Status::unknown_operator},
};

// The runtime's messages are long, and studded with its own source locations and signatures.
std::string without_ort_sources(std::string_view message) {
  if (const size_t start = message.find(" failed:");
      message.starts_with("Load model from") && start != std::string_view::npos) {
    message.remove_prefix(start + 8);
  }
  std::string text(trim(message));
  std::ranges::replace(text, '\n', ' ');
  for (const std::string_view marker : {".cc:", ".h:"}) {
    const size_t location = text.find(marker);
    if (location == std::string::npos) continue;
    const size_t start = text.rfind(' ', location) + 1;
    const size_t condition = text.find(" was false. ", location);
    const size_t signature = text.find(") ", location);
    const size_t end = condition != std::string::npos   ? condition + 12
                       : signature != std::string::npos ? signature + 2
                                                        : text.find(' ', location);
    text.erase(start, end == std::string::npos ? end : end - start);
  }
  return text;
}

}  // namespace

Wording ort_wording() { return {kSigns, without_ort_sources}; }

}  // namespace onnxsmith
