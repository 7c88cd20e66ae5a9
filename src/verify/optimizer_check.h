#pragma once

#include "verify/original.h"

namespace onnxsmith {

// What the candidate gives on the first sample at the default level of optimisation, if that is as good as the
// original's result. It then stands for the run without optimisation too, which saves a costly model a run.
std::optional<RunResult> agreeing_optimized_result(const Side& native, Original& original);

// Users load a model at the engine's default level of optimisation, and the optimiser has faults of its own. Says how
// the candidate fails there, if it does and the original does not. `native` runs its 16-bit floats as they are.
std::optional<std::string> optimizer_failure_of(const Side& native, Original& original, Allowance allowance);

}  // namespace onnxsmith
