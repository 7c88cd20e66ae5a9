#pragma once

#include <optional>

#include "verify/channels.h"
#include "verify/criteria.h"
#include "verify/samples/sample.h"

namespace onnxsmith {

// One output of the original, and what a candidate's is held to.
struct JudgedOutput {
  const Value* value;
  Criterion criterion;
  Channels channels;
  bool is_random;
  bool is_silent;
  size_t unsteady_samples = 0;       // on which two runs of the original differ
  std::optional<Criterion> fitting;  // decides too, once the bounds have been widened
};

// The error of the whole or of its worst channel, as a multiple of what is allowed.
double excess_in(JudgedOutput& output, const Sample& sample, const RuntimeValue& actual);

// Whether the user has left its bounds to onnxsmith, and they have not been widened yet.
bool may_widen_bounds(const JudgedOutput& output);

// Allows it a few times the error that noise causes in the original, and adds the measure that fits. The samples must
// have been run with half noise. False, with nothing changed, if that hardly moves it.
bool widen_bounds(JudgedOutput& output, const Samples& disturbed);

}  // namespace onnxsmith
