#pragma once

#include <functional>

#include "precision/plan.h"
#include "verify/verifier.h"

namespace onnxsmith {

// What it takes to try a conversion. Each trial is made on a clone of the simplified model.
struct Trials {
  const Context& simplified;
  const PrecisionPlan& plan;
  // Brings a converted model's declarations up to date, so that it can be written.
  std::function<void(Context&)> declare;
  Verifier& verifier;
};

// Runs the samples to find the nodes that must stay in float32: those whose values overflow or vanish, and then the
// most sensitive, until the error is within the tolerance. The number of runs is bounded, and the result reproducible.
MeasuredReasons calibrate(const Trials& trials, const OptimizeOptions& options,
                          const std::function<void(double)>& progress);

// For a model that the runtime's optimiser fails on when converted with these reasons: adds nodes until it does not.
void avoid_optimizer_faults(const Trials& trials, MeasuredReasons& reasons);

}  // namespace onnxsmith
