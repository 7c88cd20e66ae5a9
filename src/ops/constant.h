#pragma once

#include <optional>

#include "ir/node.h"

namespace onnxsmith {

// What a Constant node holds, in any of its forms but the sparse one.
std::optional<StoredTensor> value_of_constant(const Node& node);

// What a ConstantOfShape repeats. In an invalid node it may hold more or less than one element.
Tensor fill_of(const Node& node);

}  // namespace onnxsmith
