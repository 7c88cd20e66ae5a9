#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kMergeNodes{
    "merge-nodes",
    "nodes that compute the same from the same inputs become one; random and unknown operators never do"};

inline constexpr RuleInfo kMergeSizes{
    "merge-sizes", "values that provably hold the same sizes become one, however they were computed"};

// The nodes must be sorted.
void merge_nodes(Context& context);
// They must be inferred too.
void merge_sizes(Context& context);

}  // namespace onnxsmith
