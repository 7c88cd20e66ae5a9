#include "runtime/worker/failure.h"

#include <new>

#include "base/text.h"
#include "onnxsmith/error.h"
#include "platform/mapped_file.h"

namespace onnxsmith {
namespace {

bool file_holds(const std::string& path, std::string_view phrase) {
  try {
    return !path.empty() && MappedFile(path).bytes().find(phrase) != std::string_view::npos;
  } catch (const Error&) {
    return false;
  }
}

std::string shortened(std::string_view text) {
  constexpr size_t kLongest = 400;
  return printable(trim(text.substr(0, kLongest))) + (text.size() > kLongest ? "..." : "");
}

}  // namespace

Failure classify(const std::exception& error, const Wording& wording, const LoadRequest& model) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return {Status::out_of_memory, ""};
  const std::string_view message = error.what();
  const std::string text = shortened(wording.tidy(message));
  for (const auto& [phrase, status] : wording.signs) {
    if (message.find(phrase) == std::string_view::npos) continue;
    // Messages quote the model's names, so a phrase that the model holds proves nothing.
    if (model.appended.find(phrase) == std::string::npos && !file_holds(model.path, phrase)) return {status, text};
  }
  return {Status::refused, text};
}

}  // namespace onnxsmith
