#include "verify/deviation.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "verify/channels.h"
#include "verify/comparison.h"
#include "verify/coverage.h"
#include "verify/measures.h"
#include "verify/noise.h"
#include "verify/ties.h"

namespace onnxsmith {
namespace {

// Shares of noise. Up to the first, a result without a tolerance is verified, and beyond the others it is broken.
// On random inputs, rounding can tip a trained model into unrelated results, which are the root of 2 apart.
constexpr double kVerifiedDecibels = 16;
const double kMostVerifiedNoise = std::pow(10, -kVerifiedDecibels / 20);
constexpr double kMostNoise = 0.5;
constexpr double kMostNoiseOnRandomInputs = 1.5;

// In the loss, an output without a tolerance decides only where no other can.
constexpr double kShareOfUnbounded = 1e-6;

// By another node, or by the one that makes it along with more.
bool is_read_within(const Value& output) {
  const Node* maker = output.producer();
  if (maker == nullptr || maker->outputs().size() > 1) return true;
  const auto reads_it = [](const Use& use) { return !use.node->is_result() && use.node->op != Op::Shape; };
  return std::ranges::any_of(output.uses(), reads_it) ||
         (maker->op == Op::Identity && maker->input(0).uses().size() > 1);
}

bool are_real(const Samples& samples) { return std::ranges::all_of(samples, &Sample::is_real); }

void lower_verdict(Verification& verdict, VerificationStatus status, std::string reason) {
  if (verdict.status == VerificationStatus::differs || verdict.status == status) return;
  verdict.status = status;
  verdict.reason = std::move(reason);
}

std::string describe_noise(const Deviation& deviation) {
  return fmt::format("the error of the output {} is {:.0f}% of its signal", quote(deviation.noisiest),
                     100 * deviation.noise);
}

std::string describe_excess(const OutputMeasures& measures) {
  return fmt::format("the output {} has a {} of {:.3g}, where the tolerance is {:.3g}", quote(measures.output),
                     name_of(measures.decided_by), measures.value.value_or(measures.max_error.value_or(0)),
                     measures.tolerance);
}

// In the square of a multiple of the tolerance, if there is one.
double loss_of(const Criterion& criterion, const Tally& tally, const Noise& noise) {
  const OutputMeasures measures = tally.result();
  const double power = noise.ratio() * noise.ratio();
  if (!criterion.has_given_tolerance) return measures.kl_divergence.value_or(power);
  switch (criterion.measure) {
    case Measure::max_error:
    case Measure::channel_error: return excess_of(power, std::max(criterion.tolerance * criterion.tolerance, 1e-12));
    case Measure::top1: return excess_of(measures.kl_divergence.value_or(power), std::max(criterion.tolerance, 1e-3));
    default: return tally.excess() * tally.excess();
  }
}

}  // namespace

Gauge::Gauge(Original& original, const VerifyOptions& options)
    : original_(original), criteria_(options, original.whole_graph(), true), has_tolerance_(has_tolerance(options)) {
  // What attention reads shows in the other outputs.
  for (const Cache& cache : original.sampler().caches()) {
    if (is_read_within(*cache.output) && !options.output_tolerances.contains(cache.output->name()))
      caches_.insert(cache.output->name());
  }
  if (caches_.size() == original.graph().visible_output_count()) caches_.clear();
}

Side Gauge::deployed(const Candidate& candidate) const {
  const Arithmetic arithmetic = original_.arithmetic_for(candidate.model);
  const std::optional<Side> side =
      original_.side_for(candidate, is_simulation(arithmetic) ? Arithmetic::native : arithmetic);
  if (!side) throw RuntimeFailure(RuntimeFailure::Cause::unavailable, "a node that the runtime lacks was changed");
  return original_.in_chosen_engine(*side).optimized(Optimization::deployed);
}

std::vector<RunResult> Gauge::results_of(const Side& side, const Samples& samples) const {
  std::vector<RunResult> results(samples.size());
  try {
    results = side.run(samples);
  } catch (const RuntimeFailure& failure) {
    for (RunResult& result : results) result.failure = failure;
  }
  for (const RunResult& result : results) {
    if (result.failure && !result.failure->blames_model()) throw RuntimeFailure(*result.failure);
  }
  return results;
}

void Gauge::add_output(const Value& output, const Samples& samples, const std::vector<RunResult>& results,
                       Deviation& deviation) const {
  const Criterion criterion = criteria_.of(output);
  const bool is_cache = caches_.contains(output.name());
  Tally tally(output, criterion, criteria_.function(), true);
  tally.take_every_row();
  Noise noise(output);
  std::vector<const RuntimeValue*> seen;
  for (const Sample* sample : samples) seen.push_back(&sample->expected.at(output.name()));
  Channels channels(output, seen, true);
  double channel_error = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    const RuntimeValue& expected = samples[i]->expected.at(output.name());
    const RuntimeValue& actual = results[i].values.at(output.name());
    const std::optional<std::string> fault = noise.add(expected, actual);
    if (fault && deviation.fault.empty())
      deviation.fault =
          fmt::format("on {}, the output {} differs: {}", samples[i]->description, quote(output.name()), *fault);
    if (is_cache) continue;
    tally.add(expected, actual, compare(expected, actual).error);
    if (criterion.measure == Measure::channel_error && !fault)
      channel_error = std::max(channel_error, channels.compare(expected, actual, criterion.tolerance, nullptr).error);
  }
  if (is_cache) return;

  OutputMeasures& measures = deviation.measures.emplace_back(tally.result());
  if (is_float(output.dtype())) deviation.max_error = std::max(deviation.max_error, measures.max_error.value_or(0));
  // A label that flips says more of the sample than of the cause, so the floats speak for it where there are any.
  const auto holds_floats = [](const Value* each) { return is_float(each->dtype()); };
  const bool is_spoken_for = !holds_floats(&output) && std::ranges::any_of(original_.graph().outputs(), holds_floats);
  const bool counts = criterion.has_given_tolerance || !has_tolerance_;
  if (!is_spoken_for) deviation.loss += (counts ? 1 : kShareOfUnbounded) * loss_of(criterion, tally, noise);
  if (criterion.has_given_tolerance) {
    if (criterion.measure == Measure::channel_error)
      measures.value = std::max(measures.value.value_or(0), channel_error);
    const double excess =
        criterion.is_bound() ? excess_of(measures.value.value_or(0), criterion.tolerance) : tally.excess();
    if (!deviation.tightest || excess > deviation.excess) deviation.tightest = deviation.measures.size() - 1;
    deviation.excess = std::max(deviation.excess, excess);
    return;
  }
  measures.decided_by = Measure::snr;
  measures.tolerance = kVerifiedDecibels;
  measures.value = -20 * std::log10(noise.ratio());
  if (noise.ratio() >= deviation.noise) deviation.noisiest = output.name();
  deviation.noise = std::max(deviation.noise, noise.ratio());
  if (const std::optional<std::string> lost = noise.lost_channels())
    deviation.doubts.push_back(fmt::format("in the output {}, {}", quote(output.name()), *lost));
  // Random inputs all look alike to most models.
  if (const double share = noise.ratio_to_variation().value_or(0); share > (are_real(samples) ? 0.5 : 1))
    deviation.doubts.push_back(
        fmt::format("the error of the output {} is {:.1f} times as large as its variation between rows",
                    quote(output.name()), share));
}

Deviation Gauge::measure(const Samples& samples, const std::vector<RunResult>& results) const {
  Deviation deviation;
  const auto failed = std::ranges::find_if(results, [](const RunResult& result) { return result.failure.has_value(); });
  if (failed != results.end()) {
    const std::string place = original_.is_on_standby() ? " run in " + original_.chosen_engine().name() : "";
    deviation.fault = fmt::format("the input runs, but the result does not{}: {}", place, failed->failure->what());
    deviation.noise = deviation.excess = deviation.loss = INFINITY;
    return deviation;
  }
  const Graph& graph = original_.graph();
  for (const Value* output : graph.outputs().first(graph.visible_output_count())) {
    if (!results.empty() && results.front().values.contains(output->name()) &&
        !original_.dependence().on_chance[output->id()])
      add_output(*output, samples, results, deviation);
  }
  if (!deviation.fault.empty() && has_tolerance_) deviation.excess = INFINITY;
  return deviation;
}

// As it would be had the result chosen as the original did, wherever the two chose from nearly the same numbers.
std::optional<Deviation> Gauge::past_ties(const Side& side, const Samples& samples, std::vector<RunResult> results,
                                          Verification& verdict) const {
  constexpr double kMostTipped = 0.1;
  Ties ties(original_.side(), side, kMostNoise, true);
  std::optional<Ties::Tie> worst;
  std::vector<std::optional<Ties::Tie>> settled = ties.settle(samples);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!settled[i]) continue;
    results[i] = {std::move(settled[i]->outputs)};
    if (!worst || settled[i]->operand_error > worst->operand_error) worst = settled[i];
  }
  if (!worst) return std::nullopt;
  Deviation deviation = measure(samples, results);
  if (const std::optional<std::string> many = ties.too_many(samples.size(), kMostTipped))
    deviation.doubts.push_back(*many);
  const std::string cause = fmt::format("the {} chose otherwise, from numbers that are up to {:.0f}% off", worst->node,
                                        100 * worst->operand_error);
  (worst->operand_error > kMostVerifiedNoise ? deviation.doubts : verdict.notes).push_back(cause);
  return deviation;
}

void Gauge::try_other_samples(const Side& side, Verification& verdict) const {
  Samples others = pointers_to(original_.reference().samples());
  std::erase_if(others, [](const Sample* sample) { return sample->role == SampleRole::core; });
  const std::vector<RunResult> results = side.run(others);
  for (size_t i = 0; i < others.size(); ++i) {
    if (results[i].failure && !results[i].failure->blames_model()) continue;
    Deviation deviation = measure({others[i]}, {results[i]});
    if (!results[i].failure && (!deviation.fault.empty() || deviation.noise > kMostNoiseOnRandomInputs)) {
      Verification unused;
      deviation = past_ties(side, {others[i]}, {results[i]}, unused).value_or(deviation);
    }
    if (!deviation.fault.empty()) {
      verdict.limits.push_back(results[i].failure ? fmt::format("on {}, {}", others[i]->description, deviation.fault)
                                                  : deviation.fault);
    } else if (deviation.noise > kMostNoiseOnRandomInputs) {
      verdict.limits.push_back(fmt::format("on {}, {}", others[i]->description, describe_noise(deviation)));
    }
  }
}

// A random input may lie where any rounding tips the model, so one sample that is lost proves nothing.
bool Gauge::is_always_noise(const Samples& samples, const std::vector<RunResult>& results) const {
  for (size_t i = 0; i < samples.size(); ++i) {
    if (measure({samples[i]}, {results[i]}).noise <= kMostNoiseOnRandomInputs) return false;
  }
  return true;
}

Deviation Gauge::judge(const Side& side, const Samples& samples, Verification& verdict) const {
  const std::vector<RunResult> results = results_of(side, samples);
  const Deviation found = measure(samples, results);
  attribute_to(side.runner().engine(), verdict);
  verdict.measures = found.measures;
  verdict.max_error = found.max_error;
  verdict.tolerance.reset();
  if (found.tightest && found.measures[*found.tightest].decided_by == Measure::max_error)
    verdict.tolerance = found.measures[*found.tightest].tolerance;
  verdict.samples.clear();
  for (const Sample* sample : samples) verdict.samples.push_back(sample->description);
  verdict.coverage = {.never_run = original_.unreached().never_run};
  for (const Detour& detour : original_.unreached().detours) verdict.coverage.never_run.push_back(detour.part);
  describe_coverage(original_.sampler(), samples, verdict.coverage);

  const bool has_run =
      std::ranges::none_of(results, [](const RunResult& result) { return result.failure.has_value(); });
  const bool is_clear = found.fault.empty() && found.noise <= kMostVerifiedNoise && found.doubts.empty();
  const Deviation settled = is_clear || !has_run ? found : past_ties(side, samples, results, verdict).value_or(found);
  if (!settled.fault.empty()) {
    lower_verdict(verdict, VerificationStatus::differs, settled.fault);
  } else if (found.excess > 1) {
    lower_verdict(verdict, VerificationStatus::differs,
                  found.fault.empty() ? describe_excess(found.measures[*found.tightest]) : found.fault);
  } else if (are_real(samples) ? settled.noise > kMostNoise
                               : settled.noise > kMostNoiseOnRandomInputs && is_always_noise(samples, results)) {
    lower_verdict(verdict, VerificationStatus::differs, describe_noise(settled));
  } else if (settled.noise > kMostVerifiedNoise) {
    lower_verdict(
        verdict, VerificationStatus::unverified,
        describe_noise(settled) + (are_real(samples) ? ", so test it on your task, or set a --tolerance"
                                                     : " on random inputs, so measure it with --sample-inputs"));
  } else if (!settled.doubts.empty()) {
    lower_verdict(verdict, VerificationStatus::unverified, settled.doubts.front());
  }
  if (verdict.status == VerificationStatus::differs) {
    verdict.limits.clear();
  } else {
    try_other_samples(side, verdict);
  }
  return found;
}

}  // namespace onnxsmith
