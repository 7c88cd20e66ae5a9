#pragma once

#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// The nodes of a sorted graph that depend on the elements of its inputs, in order. The others fold away once types and
// shapes are known.
std::vector<const Node*> nodes_on_data(const Graph& graph);

}  // namespace onnxsmith
