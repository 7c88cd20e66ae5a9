#pragma once

#include "infer/inferrer.h"
#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kInlineFunctions{
    "inline-functions", "a local function is inlined where that leaves no more nodes than its calls and its body"};

// The model must be sorted and inferred, and stays so.
void inline_functions(Model& model, Inferrer& inferrer, Journal& journal);

// Whether it helps or not, short of an enormous graph. Functions that are then uncalled go.
void inline_all_functions(Model& model, Inferrer& inferrer, Journal& journal);

}  // namespace onnxsmith
