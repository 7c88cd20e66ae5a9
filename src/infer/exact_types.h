#pragma once

#include "infer/value_range.h"

namespace onnxsmith {

// Which nodes give the very same numbers in another type.

// The type that the node's data has: that of its first input or, for a Where and a OneHot, of its values.
DType data_type_of(const Node& node);
// Whether a slot has that type by the operator's schema.
bool is_data_input(const Node& node, size_t slot);
bool is_data_output(const Node& node, size_t slot);

// Whether the opset lets the node work in `dtype`, and value ranges prove that nothing then rounds or wraps.
bool computes_alike_in(const Node& node, DType dtype);

}  // namespace onnxsmith
