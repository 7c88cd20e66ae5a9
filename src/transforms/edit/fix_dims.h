#pragma once

#include "onnxsmith/options.h"
#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kFixDims{"fix-dims", "--dim and --input-shape make dynamic dims constant", Fidelity::exact,
                                   Phase::edit, true};

// Changes the declared inputs, so it comes before inference. Throws usage errors.
void fix_input_dims(Context& context, const OptimizeOptions& options);

// Declares each output dim that inference found to be constant as such.
void fix_output_dims(Model& model);

}  // namespace onnxsmith
