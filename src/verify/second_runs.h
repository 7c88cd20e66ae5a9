#pragma once

#include "verify/side.h"

namespace onnxsmith {

// Runs the original against itself, on those samples for which that has not been done: once as it is, and once with its
// inputs and weights moved by a few units in their last place, or with `in_16_bits` in that of a float16. A run that
// fails holds no values.
void run_second_time(const Side& original, const Samples& samples, bool in_16_bits);

// Only the second of those runs, with the noise of a float16.
void run_with_half_noise(const Side& original, const Samples& samples);

}  // namespace onnxsmith
