#pragma once

#include <functional>

#include "precision/plan.h"
#include "verify/calibration_set.h"

namespace onnxsmith {

// What it takes to try a conversion. Each trial is made on a clone of the simplified model.
struct Trials {
  const Context& simplified;
  const PrecisionPlan& plan;
  // Brings a converted model's declarations up to date, so that it can be written.
  std::function<void(Context&)> declare;
  Verifier& verifier;
  CalibrationSet& samples;
  std::function<void(std::string_view stage, double done)> progress;
};

// Runs the samples to find the nodes whose values overflow or vanish in float16.
MeasuredReasons nodes_out_of_range(const Trials& trials);

// Adds the most sensitive nodes to those that stay in float32, until the error is within that share of the tolerance.
// The number of runs is bounded, and the result reproducible.
MeasuredReasons with_sensitive_nodes(const Trials& trials, const MeasuredReasons& reasons, double share);

// The same for a model that could pass as an amplifier of rounding. Nothing unless a short search finds a way to keep
// the plain bounds that leaves nearly all weights in 16 bits, and without `may_keep_most` half of the arithmetic.
std::optional<MeasuredReasons> with_few_sensitive_nodes(const Trials& trials, const MeasuredReasons& reasons,
                                                        double share, bool may_keep_most);

// The elements of the weights that nodes read which could be narrowed: all of them, or those that stay for a reason.
double narrowable_weights(const Trials& trials, const MeasuredReasons* reasons = nullptr);

// For a model that the runtime's optimiser fails on when converted with these reasons: adds nodes until it does not.
void avoid_optimizer_faults(const Trials& trials, MeasuredReasons& reasons);

}  // namespace onnxsmith
