#pragma once

#include <cstdint>
#include <string_view>

#include "ir/node.h"

namespace onnxsmith {

// Rewrites a node of the default domain so that it means at opset `to` what it meant at `from`. Most operators only
// gained types or attributes, and need nothing. Returns why it cannot be done, or an empty text.
std::string_view raise_to_opset(Node& node, std::int64_t from, std::int64_t to);

}  // namespace onnxsmith
