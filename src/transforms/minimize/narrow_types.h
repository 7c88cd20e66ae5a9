#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kNarrowTypes{
    "narrow-types", "masks and small whole numbers move to narrower types, where the Casts cost less than that saves",
    Fidelity::exact, Phase::minimize};

// On the main graph of a sorted and inferred model, which stays so. The journal must have limits.
void narrow_types(Context& context);

}  // namespace onnxsmith
