#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kRuleOutBranch{
    "rule-out-branch", "an If takes one branch for good where the other gives a rank that a later node cannot run on"};

// PyTorch exports squeeze(dim) on a dynamic dim as such an If. Its condition becomes a constant.
// The model must be sorted and inferred. It does nothing unless dead nodes are removed, since those need not run.
void rule_out_branches(Context& context);

}  // namespace onnxsmith
