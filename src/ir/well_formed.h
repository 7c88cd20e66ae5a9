#pragma once

#include <optional>
#include <string>

#include "ir/model.h"

namespace onnxsmith {

// The first way in which the graphs break what every pass relies on: that nodes are sorted, that they read only
// living values of graphs around them, and that each read is in its value's use list.
std::optional<std::string> find_malformation(const Model& model);

}  // namespace onnxsmith
