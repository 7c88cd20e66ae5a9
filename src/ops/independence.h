#pragma once

#include "ir/model.h"

namespace onnxsmith {

// Whether the node works on each position along this axis of an input apart from the others, and keeps their order.
// False for an operator of which that is not known. It says nothing of reshaping operators.
bool is_independent_along(const Node& node, size_t slot, std::int64_t axis);

// The axis of the input `other` whose positions are paired with those along that axis, if there is one. Both ranks must
// be known.
std::optional<std::int64_t> axis_met_in(const Node& node, size_t slot, std::int64_t axis, size_t other);

}  // namespace onnxsmith
