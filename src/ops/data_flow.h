#pragma once

#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// The nodes of a sorted graph that depend on the elements of its inputs, in order. The others fold away once types and
// shapes are known.
std::vector<const Node*> nodes_on_data(const Graph& graph);

// Data that crosses the border of a subgraph, in either direction or from one iteration to the next.
struct Handover {
  const Value* from;
  const Value* to;
};

// Those of an If, Loop or Scan. Captured values are read directly, and so are not among them.
std::vector<Handover> handovers(const Node& node);

}  // namespace onnxsmith
