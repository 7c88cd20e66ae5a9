#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// Of a node's inputs and outputs together.

// Without repeats, and without those that are unknown.
std::vector<DType> dtypes_of(const Node& node);
// "float16 with int64".
std::string types_of(const Node& node);
std::int64_t highest_rank(const Node& node);

}  // namespace onnxsmith
