#pragma once

#include "verify/original.h"

namespace onnxsmith {

// For a candidate that ONNX Runtime has verified while another engine was chosen: runs it as it is in that engine, on
// the samples that counted, and makes the verdict that engine's. Those that no longer count are taken out. Throws
// RuntimeFailure where no model is to blame.
void confirm_in_chosen_engine(const Side& native, Original& original, Samples& samples, Allowance allowance,
                              Verification& verdict);

}  // namespace onnxsmith
