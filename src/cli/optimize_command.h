#pragma once

#include "cli/arguments.h"

namespace onnxsmith::cli {

// Returns the exit status: for several models, the highest.
int run_optimize(const OptimizeCommand& command);

}  // namespace onnxsmith::cli
