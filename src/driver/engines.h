#pragma once

#include "driver/input.h"
#include "runtime/worker_engine.h"

namespace onnxsmith {

// The engine that the options name. Throws usage errors, also for options that it cannot follow.
EngineSetup chosen_engine(const VerifyOptions& options);

// The ONNX Runtime that folds constants, whichever engine was chosen.
EngineSetup folding_setup(const VerifyOptions& options);

// With a budget that fits the input. By default it has a thread for each core.
std::unique_ptr<Engine> engine_for(const Input& input, EngineSetup setup, unsigned threads = 0);

// The same for the chosen engine. What the options name is started at once, and a failure is a usage error.
std::unique_ptr<Engine> checked_engine_for(const Input& input, const VerifyOptions& options, unsigned threads);

}  // namespace onnxsmith
