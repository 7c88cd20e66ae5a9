#pragma once

#include "infer/inferrer.h"
#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kFixReshapeTarget{
    "fix-reshape-target", "an entry below -1 in the target of a Reshape becomes -1", Fidelity::assumed, Phase::repair};

// Other readers of the target, or of the constants that it is built from, keep what they read.
// The node's inputs must be inferred.
void repair_reshape_target(Node& node, Inferrer& inferrer, Journal& journal);

}  // namespace onnxsmith
