#pragma once

#include <optional>

#include "verify/samples/sample.h"

namespace onnxsmith {

// For a model that hands a state from one call to the next: a sample that runs it on this one's data for many steps, in
// which rounding errors may add up. Nothing for other models, or where the steps would take more work than `budget`.
std::optional<Sample> with_many_steps(const Graph& graph, const Sample& sample, double budget);

// Of those two samples, once they have run. What grows or fades faster than a running sum is no state.
bool stays_in_scale(const Sample& longer, const Sample& single);

}  // namespace onnxsmith
