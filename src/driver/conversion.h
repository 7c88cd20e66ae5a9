#pragma once

#include <functional>

#include "precision/calibration.h"

namespace onnxsmith {

// Converts the simplified model with these nodes in float32, writes it, and gives the verdict on it.
using ConvertAndVerify = std::function<const Verification&(const MeasuredReasons&)>;

// Converts and verifies. Where that fails, it calibrates and tries again, until the result holds on samples that
// calibration has not seen. The last call of `convert` is the one that stands.
void convert_until_verified(const Trials& trials, const OptimizeOptions& options, const ConvertAndVerify& convert);

}  // namespace onnxsmith
