#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kCompactConstants{
    "compact-constants",
    "a constant that repeats itself, has few distinct values or fits 16 bits is stored small and rebuilt exactly",
    Fidelity::exact, Phase::minimize};

// After all folding, which could undo it. The model stays sorted and inferred.
void compact_constants(Context& context);

}  // namespace onnxsmith
