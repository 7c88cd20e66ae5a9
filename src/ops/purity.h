#pragma once

#include "ir/model.h"

namespace onnxsmith {

// Subgraphs and called functions count. Only a pure node may be folded or merged.
Purity purity_of(const Node& node);
Purity purity_of(const Graph& graph);

}  // namespace onnxsmith
