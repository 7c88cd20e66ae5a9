#pragma once

#include <cstdint>
#include <set>

#include "ir/graph.h"

namespace onnxsmith {

// The lengths of an input at which a graph starts to do something new: those just past a window, a cap or a size that
// it compares with, and those that fill a table of positions.
std::set<std::int64_t> special_lengths_of(const Graph& graph);

}  // namespace onnxsmith
