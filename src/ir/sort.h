#pragma once

#include "ir/model.h"

namespace onnxsmith {

// Puts every node of the model after those it depends on, moving as few as it can. A producer that came too late
// lands just before its first reader. Returns the nodes that moved; a cycle is an input error.
std::vector<const Node*> sort_nodes(Model& model);

// The functions, each before those it calls. Recursion is an input error.
std::vector<Function*> callers_first(Model& model);

}  // namespace onnxsmith
