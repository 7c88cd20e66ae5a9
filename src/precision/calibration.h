#pragma once

#include <functional>
#include <memory>

#include "driver/workpiece.h"
#include "verify/verifier.h"

namespace onnxsmith {

// Makes the simplified float32 model anew.
using Remake = std::function<std::unique_ptr<Workpiece>()>;

// Runs the samples to find the nodes that must stay in float32: those whose values overflow or vanish, and then the
// most sensitive, until the error is within the tolerance. The number of runs is bounded, and the result reproducible.
MeasuredReasons calibrate(const Remake& remake, Verifier& verifier, DType half,
                          const std::function<void(double)>& progress);

// For a model that the runtime's optimiser fails on when converted with these reasons: adds nodes until it does not.
void avoid_optimizer_faults(const Remake& remake, Verifier& verifier, MeasuredReasons& reasons);

}  // namespace onnxsmith
