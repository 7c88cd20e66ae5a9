#pragma once

#include <string>
#include <vector>

#include "rewrite/constraints.h"

namespace onnxsmith {

// Of a node's inputs and outputs together.

// Without repeats, and without those that are unknown.
std::vector<DType> dtypes_of(const Node& node);
// "float16 with int64".
std::string types_of(const Node& node);
// For a target whose tensors have at most 8 dims.
void examine_ranks(const Node& node, std::vector<Violation>& violations);

}  // namespace onnxsmith
