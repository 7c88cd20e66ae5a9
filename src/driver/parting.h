#pragma once

#include "onnxsmith/compare.h"
#include "verify/verifier.h"

namespace onnxsmith {

// Finds the value at which the error grows most, on a way to an output that differs. The report must have its trace,
// which is filled in around that value.
void locate_parting(Verifier& verifier, const Candidate& candidate, CompareReport& report);

}  // namespace onnxsmith
