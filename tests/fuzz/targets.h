#pragma once

#include <span>
#include <string_view>

namespace onnxsmith::fuzz {

// Feeds bytes to one reader. An Error is a proper answer; whatever else is thrown is a fault.
struct Target {
  std::string_view name;  // also that of its folder of kept inputs
  void (*run)(std::string_view bytes);
  bool takes_models;
};

std::span<const Target> targets();

}  // namespace onnxsmith::fuzz
