#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace onnxsmith {

// As m.onnx, m.onnx.bak and m.pb are, but not m.onnx.data.
bool is_named_like_model(const std::filesystem::path& path);

// The external data locations that a file names, found without building its graph or reading its weights.
// Nothing if it is no model. A damaged model gives those before the damage. Throws an input error if it is unreadable.
std::optional<std::set<std::string>> data_locations_in(const std::filesystem::path& path);

}  // namespace onnxsmith
