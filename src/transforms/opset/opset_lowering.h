#pragma once

#include <string>

#include "ir/model.h"

namespace onnxsmith {

// Rewrites an inferred node of the default domain so that it means at the earlier opset `to` what it means at `from`.
// Returns why it cannot be done, or an empty text.
std::string lower_to_opset(Node& node, std::int64_t from, std::int64_t to);

}  // namespace onnxsmith
