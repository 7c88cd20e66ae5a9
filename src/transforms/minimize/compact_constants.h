#pragma once

#include "infer/inferrer.h"
#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kCompactConstants{
    "compact-constants",
    "a constant that repeats itself, has few distinct values or fits 16 bits is stored small and rebuilt exactly",
    Fidelity::exact, Phase::minimize};

// After all folding, which could undo it. The model stays sorted and inferred.
void compact_constants(Model& model, Inferrer& inferrer, Journal& journal);

}  // namespace onnxsmith
