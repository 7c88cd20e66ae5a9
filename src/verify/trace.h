#pragma once

#include "onnxsmith/report.h"
#include "verify/side.h"

namespace onnxsmith {

// The largest error of each of these values of the original, in their order. Both models run once, a stretch at a time.
// It ends early where the runtime will not show a value.
std::vector<ValueError> trace_errors(const Side& original, const Side& candidate, const Samples& samples,
                                     const std::vector<const Value*>& values);

}  // namespace onnxsmith
