#include "runtime/openvino/worker/wording.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace onnxsmith {
namespace {

constexpr std::array kSigns{
    Wording::Sign{"bad_alloc", Status::out_of_memory},
    Wording::Sign{"Failed to allocate", Status::out_of_memory},
    Wording::Sign{"Cannot allocate memory", Status::out_of_memory},
    Wording::Sign{"No conversion rule found", Status::unknown_operator},
};

// The beginnings of lines that only lead up to the cause, or repeat it.
constexpr std::array<std::string_view, 7> kPreambles{
    "Exception from ",       "FrontEnd API failed", "Model wasn't fully converted", "Summary:",
    "While validating node", "Loading input model", "-- Conversion is failed for"};

// A message has a line for each layer that passed it on, most of them with a failed condition and its place.
std::string without_openvino_sources(std::string_view message) {
  std::vector<std::string> kept;
  for (std::string_view line : split(message, '\n')) {
    if (std::ranges::any_of(kPreambles, [&](std::string_view preamble) { return line.starts_with(preamble); }))
      continue;
    if (line.find("' failed at ") != std::string_view::npos) line = line.substr(0, line.find("Check '"));
    if (line.starts_with("-- ")) line.remove_prefix(3);
    if (!trim(line).empty()) kept.emplace_back(trim(line));
  }
  return kept.empty() ? std::string(trim(message)) : join(kept, " ");
}

}  // namespace

Wording openvino_wording() { return {kSigns, without_openvino_sources}; }

}  // namespace onnxsmith
