#pragma once

#include <vector>

#include "ir/model.h"
#include "onnxsmith/inspect.h"

namespace onnxsmith {

// What one run of a sorted and inferred graph takes. An If counts as its dearer branch.
struct RunFigures {
  Figure macs;
  // Of the nodes' results, but for constants and the graph's outputs.
  Figure intermediate_bytes;
  Figure peak_bytes;
  std::vector<std::optional<std::uint64_t>> live_bytes;  // at each node
};

RunFigures figures_of(const Graph& graph);

}  // namespace onnxsmith
