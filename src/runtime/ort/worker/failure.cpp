#include "runtime/ort/worker/failure.h"

#include <algorithm>
#include <array>
#include <new>

#include "base/text.h"
#include "onnxsmith/error.h"
#include "platform/mapped_file.h"

namespace onnxsmith {
namespace {

struct Sign {
  std::string_view phrase;
  Status status;
};

constexpr std::array kSigns{
    Sign{"bad_alloc", Status::out_of_memory},
    Sign{"Failed to allocate memory", Status::out_of_memory},
    Sign{"Cannot allocate memory", Status::out_of_memory},
    Sign{"official support for domain", Status::model_too_new},
    Sign{"Unsupported model IR version", Status::model_too_new},
    Sign{"not a registered", Status::unknown_operator},
};

bool file_holds(const std::string& path, std::string_view phrase) {
  try {
    return !path.empty() && MappedFile(path).bytes().find(phrase) != std::string_view::npos;
  } catch (const Error&) {
    return false;
  }
}

// The runtime's messages are long, and studded with its own source locations and signatures.
std::string tidy(std::string_view message) {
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
  constexpr size_t kLongest = 400;
  return printable(trim(std::string_view(text).substr(0, kLongest))) + (text.size() > kLongest ? "..." : "");
}

}  // namespace

Failure classify(const std::exception& error, const std::string& model_path, std::string_view appended) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return {Status::out_of_memory, ""};
  const std::string_view message = error.what();
  for (const auto& [phrase, status] : kSigns) {
    if (message.find(phrase) == std::string_view::npos) continue;
    // Messages quote the model's names, so a phrase that the model holds proves nothing.
    if (appended.find(phrase) == std::string_view::npos && !file_holds(model_path, phrase))
      return {status, tidy(message)};
  }
  return {Status::refused, tidy(message)};
}

}  // namespace onnxsmith
