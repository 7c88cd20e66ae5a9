#pragma once

#include <cstdint>
#include <string_view>

#include "ir/node.h"

namespace onnxsmith {

// Gives a node of an opset before 7 the form that it has at opset 7. Its inputs must be inferred. Returns why that
// cannot be done, or an empty text.
std::string_view raise_legacy_form(Node& node, std::int64_t from);

}  // namespace onnxsmith
