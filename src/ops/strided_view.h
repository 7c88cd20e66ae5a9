#pragma once

#include <optional>

#include "ir/node.h"
#include "tensor/strides.h"

namespace onnxsmith {

// Where the elements of an output lie in the first input, for a node that only picks and orders them: a reshaping
// operator, Transpose, Slice, Split, Expand, or a Gather of one index. Nothing unless all of it is static.
std::optional<Strides> strided_view(const Node& node, size_t output);

}  // namespace onnxsmith
