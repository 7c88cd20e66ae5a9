#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kNarrowDoubles{"narrow-doubles",
                                         "--narrow-doubles moves nodes and weights from float64 to float32",
                                         Fidelity::rounding, Phase::edit, true};

void narrow_doubles(Context& context, bool converts_interface);

}  // namespace onnxsmith
