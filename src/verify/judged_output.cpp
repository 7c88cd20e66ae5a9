#include "verify/judged_output.h"

#include <algorithm>

#include "verify/measures.h"

namespace onnxsmith {
namespace {

const RuntimeValue* noisy_result(const Sample& sample, const Value& output) {
  const auto found = sample.with_half_noise->values.find(output.name());
  return found != sample.with_half_noise->values.end() ? &found->second : nullptr;
}

// Its tolerance grows with what the noise does to that measure, up to a bound.
Criterion fitting_criterion_under_noise(const Value& output, const Samples& disturbed) {
  static const MeasureFunction no_function;
  const Criterion usual = fitting_criterion(output, disturbed.front()->expected.at(output.name()).tensor.shape());
  Tally own(output, usual, no_function, false);
  for (const Sample* sample : disturbed) {
    const RuntimeValue& expected = sample->expected.at(output.name());
    if (const RuntimeValue* noisy = noisy_result(*sample, output))
      own.add(expected, *noisy, compare(expected, *noisy).error);
  }
  // A trained model is far less steady on random inputs than on real ones.
  const double most = usual.measure == Measure::spectrum ? 3 : disturbed.front()->is_real ? 2 : 4;
  return loosened(usual, std::clamp(2 * own.excess(), 1.0, most));
}

}  // namespace

double excess_in(JudgedOutput& output, const Sample& sample, const RuntimeValue& actual) {
  const RuntimeValue& expected = sample.expected.at(output.value->name());
  const Criterion& bounds = output.criterion;
  const Difference in_channel = output.channels.compare(expected, actual, bounds.channel_tolerance, nullptr);
  return std::max(excess_of(compare(expected, actual).error, bounds.tolerance),
                  excess_of(in_channel.error, bounds.channel_tolerance));
}

bool may_widen_bounds(const JudgedOutput& output) {
  return !output.fitting && output.criterion.is_default() && is_float(output.value->dtype()) && !output.is_random &&
         !output.is_silent;
}

bool widen_bounds(JudgedOutput& output, const Samples& disturbed) {
  constexpr double kMostOverNoise = 4;
  // A wave whose phase drifts is off by twice its magnitude.
  constexpr double kWidest = 200;
  double own = 0;
  for (const Sample* sample : disturbed) {
    if (const RuntimeValue* noisy = noisy_result(*sample, *output.value))
      own = std::max(own, excess_in(output, *sample, *noisy));
  }
  const double factor = std::min(kMostOverNoise * own, kWidest);
  if (factor <= 1) return false;
  output.criterion = loosened(output.criterion, factor);
  output.fitting = fitting_criterion_under_noise(*output.value, disturbed);
  return true;
}

}  // namespace onnxsmith
