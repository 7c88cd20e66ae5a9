#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kInlineFunctions{
    "inline-functions", "a local function is inlined where that leaves no more nodes than its calls and its body"};

// The model must be sorted and inferred, and stays so.
void inline_functions(Context& context);

// Whether it helps or not, short of an enormous graph. Functions that are then uncalled go.
void inline_all_functions(Context& context);

}  // namespace onnxsmith
