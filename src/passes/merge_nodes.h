#pragma once

#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kMergeNodes{
    "merge-nodes",
    "nodes that compute the same from the same inputs become one; random and unknown operators never do"};

// The nodes must be sorted.
void merge_nodes(Model& model, Journal& journal);

}  // namespace onnxsmith
