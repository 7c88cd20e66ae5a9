#include "verify/judge.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "verify/judged_output.h"
#include "verify/measures.h"
#include "verify/samples/sampler.h"
#include "verify/second_runs.h"
#include "verify/ties.h"

namespace onnxsmith {
namespace {

using ValueList = std::vector<const Value*>;

// A difference is put down to the original if that moves by this share of it.
constexpr double kOwnShare = 1.0 / 8;
// In 16 bits, a probe that is a little over the tolerance has not failed.
constexpr double kProbeSlack = 3;

std::string listed(const ValueList& values) {
  constexpr size_t kMostListed = 3;
  std::vector<std::string> names;
  for (size_t i = 0; i < values.size() && i < kMostListed; ++i) names.push_back(quote(values[i]->name()));
  return join(names, ", ") +
         (values.size() > kMostListed ? fmt::format(" and {} more", values.size() - kMostListed) : "");
}

const RuntimeValue* value_in(const RunResult& outcome, const Value& value) {
  const auto found = outcome.values.find(value.name());
  return found != outcome.values.end() ? &found->second : nullptr;
}

class Judge {
 public:
  Judge(const Trial& trial, const Samples& samples, Scrutiny scrutiny)
      : trial_(trial), samples_(samples), scrutiny_(scrutiny) {
    constexpr size_t kMostForScales = 16;
    const std::set<std::string_view> shared(trial.candidate.outputs().begin(), trial.candidate.outputs().end());
    for (const Value* output : trial.graph.outputs().first(trial.graph.visible_output_count())) {
      if (!shared.contains(output->name())) continue;
      std::vector<const RuntimeValue*> seen;
      for (const Sample* sample : samples) {
        if (sample->role != SampleRole::probe) seen.push_back(&sample->expected.at(output->name()));
      }
      const bool is_random = trial.dependence.on_chance[output->id()];
      const bool is_silent =
          !is_random && !seen.empty() && trial.dependence.on_inputs[output->id()] && !is_informative(*output, seen);
      seen.resize(std::min(seen.size(), kMostForScales));
      outputs_.push_back({output, trial.criteria.of(*output),
                          Channels(*output, std::move(seen), trial.criteria.is_half()), is_random, is_silent});
    }
  }

  Judgement run() {
    const std::ptrdiff_t known = trial_.first_result != nullptr ? 1 : 0;
    actual_ = trial_.candidate.run({samples_.begin() + known, samples_.end()});
    if (known > 0) actual_.insert(actual_.begin(), *trial_.first_result);
    errors_.resize(samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) result_.by_sample.push_back(assess(i));
    for (RunResult& outcome : actual_) result_.magnitudes.push_back(std::move(outcome.magnitudes));
    allow_for_amplifiers();
    look_past_ties();
    allow_for_amplifiers();
    ask_the_original();
    for (const auto& [position, excess] : forgiven_) result_.by_sample[position].forgiven = excess;
    take_measures();
    if (scrutiny_ == Scrutiny::thorough) admit_blind_spots();
    return std::move(result_);
  }

 private:
  void note(std::string text) {
    if (std::ranges::find(result_.notes, text) == result_.notes.end()) result_.notes.push_back(std::move(text));
  }

  std::vector<size_t> positions_such_as(const std::function<bool(const Assessment&)>& test) const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < samples_.size(); ++i) {
      if (result_.by_sample[i].has_run && test(result_.by_sample[i])) positions.push_back(i);
    }
    return positions;
  }

  Samples samples_at(const std::vector<size_t>& positions) const {
    Samples some(positions.size());
    std::ranges::transform(positions, some.begin(), [&](size_t i) { return samples_[i]; });
    return some;
  }

  // Far outside its range, no model keeps the tolerance in 16 bits. So a probe has failed only if it does worse than
  // rounding of that size explains.
  void run_again(const std::vector<size_t>& positions) const {
    for (const bool takes_probes : {false, true}) {
      Samples some = samples_at(positions);
      std::erase_if(some, [&](const Sample* sample) { return (sample->role == SampleRole::probe) != takes_probes; });
      run_second_time(trial_.original, some, takes_probes ? trial_.criteria.is_half() : trial_.original_has_halves);
    }
  }

  // The first failure is the one that is described.
  void record(Assessment& assessment, const Sample& sample, const Value& value, const Difference& difference,
              double tolerance, std::string_view scale) const {
    const bool is_first = !assessment.fails();
    const bool has_slack = sample.role == SampleRole::probe && trial_.criteria.is_half();
    assessment.excess =
        std::max(assessment.excess, excess_of(difference.error, tolerance * (has_slack ? kProbeSlack : 1)));
    if (!is_first || !assessment.fails()) return;
    const std::string subject = fmt::format("{} {}", value.is_output() ? "output" : "value", quote(value.name()));
    assessment.reason = fmt::format("{} {}\n  worst element  {}", trial_.terms.difference, subject, difference.where);
    if (std::isfinite(difference.error))
      assessment.reason +=
          fmt::format("\n  error          {:.2g} of {} (tolerance {:.2g})", difference.error, scale, tolerance);
    assessment.reason += "\n  inputs         " + sample.description;
    assessment.summary = fmt::format("the {} differs, at {}", subject, difference.where);
  }

  Assessment assess_failure(const Sample& sample, const RuntimeFailure& failure) const {
    if (!failure.blames_model() && sample.role == SampleRole::core) throw RuntimeFailure(failure);
    if (!failure.blames_model()) return {.has_run = false, .is_inconclusive = true};
    // The original ran on this very sample, so a refusal can only be of the candidate.
    return {.excess = INFINITY,
            .has_run = false,
            .reason = fmt::format("{} runs, but {} does not: {}\n  inputs         {}", trial_.terms.original,
                                  trial_.terms.candidate, failure.what(), sample.description),
            .summary = fmt::format("{} does not run: {}", trial_.terms.candidate, failure.what())};
  }

  static Difference difference_in(const JudgedOutput& output, const RuntimeValue& expected,
                                  const RuntimeValue& actual) {
    if (output.is_random) {
      const Shape* shape = output.value->shape();
      return compare_layout(expected, actual, shape != nullptr && is_fixed_by_inputs(*shape));
    }
    // The error of a Sigmoid that is near 0 everywhere, as a share of its own size, is noise.
    return compare(expected, actual, output.is_silent && is_squashed(*output.value) ? 1 : 0);
  }

  static bool moves_as_much(const JudgedOutput& output, const Sample& sample, const RunResult& second, double error) {
    const RuntimeValue* again = value_in(second, *output.value);
    if (again == nullptr) return false;
    const double own = difference_in(output, sample.expected.at(output.value->name()), *again).error;
    return own > 0 && own >= kOwnShare * error;
  }

  // Noise moves a number off the threshold that it was put on, but real data may stay there.
  static Assessment left_out(const Sample& sample, const Value& output, const Difference& difference) {
    Assessment assessment{.is_inconclusive = true};
    if (sample.recipe && sample.recipe->how.quirk == Draw::Quirk::special_numbers)
      assessment.warning = fmt::format("the output {} differs, at {}", quote(output.name()), difference.where);
    return assessment;
  }

  // Heeds the sample's second runs, if it has had them.
  Assessment assess(size_t position) {
    constexpr double kLeastAmplified = 1e-3;
    const Sample& sample = *samples_[position];
    if (actual_[position].failure) return assess_failure(sample, *actual_[position].failure);
    Assessment assessment;
    errors_[position].assign(outputs_.size(), std::nullopt);
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      JudgedOutput& output = outputs_[slot];
      const Criterion& criterion = output.criterion;
      const RuntimeValue& expected = sample.expected.at(output.value->name());
      const RuntimeValue& actual = actual_[position].values.at(output.value->name());
      const Difference difference = difference_in(output, expected, actual);
      // No measure makes up for another shape, or for NaN.
      const bool is_broken = std::isinf(difference.error) &&
                             (is_float(expected.tensor.dtype()) || !is_arithmetic(expected.tensor.dtype()) ||
                              compare_layout(expected, actual, true).error > 0);
      const bool is_bound = criterion.is_bound() || is_broken;
      if (is_bound && difference.error > criterion.tolerance && sample.second_runs) {
        if (moves_as_much(output, sample, sample.second_runs->repeated, difference.error)) {
          unsteady_.emplace(slot, position);
          continue;
        }
        assessment.is_inconclusive = sample.role != SampleRole::core && difference.error > kLeastAmplified &&
                                     moves_as_much(output, sample, sample.second_runs->disturbed, difference.error);
        if (assessment.is_inconclusive) return left_out(sample, *output.value, difference);
      }
      errors_[position][slot] = difference.error;
      if (is_bound || std::isfinite(difference.error)) assessment.error = std::max(assessment.error, difference.error);
      if (!is_bound) continue;
      record(assessment, sample, *output.value, difference, criterion.tolerance, "the largest magnitude");
      if (difference.error > 0 && std::isfinite(difference.error) && !output.is_random && !output.is_silent)
        assess_channels(output, position, assessment);
    }
    return assessment;
  }

  void assess_channels(JudgedOutput& output, size_t position, Assessment& assessment) const {
    const Sample& sample = *samples_[position];
    const Criterion& criterion = output.criterion;
    if (!criterion.channels_decide && (scrutiny_ == Scrutiny::quick || sample.role == SampleRole::probe)) return;
    const Difference difference =
        output.channels.compare(sample.expected.at(output.value->name()),
                                actual_[position].values.at(output.value->name()), criterion.channel_tolerance,
                                sample.second_runs ? value_in(sample.second_runs->disturbed, *output.value) : nullptr);
    Assessment aside;
    record(criterion.channels_decide ? assessment : aside, sample, *output.value, difference,
           criterion.channel_tolerance, "that channel's magnitude");
    if (aside.fails()) assessment.warning = aside.summary;
  }

  void allow_for_amplifiers() {
    constexpr size_t kMostDisturbed = 2;
    if (trial_.allowance == Allowance::none) return;
    const std::vector<size_t> all = positions_such_as([](const Assessment& each) { return each.fails(); });
    std::vector<size_t> failing = all;
    std::erase_if(failing, [&](size_t i) {
      return samples_[i]->role == SampleRole::probe || std::isinf(result_.by_sample[i].excess);
    });
    if (failing.empty()) return;
    std::ranges::stable_sort(failing, std::greater(), [&](size_t i) { return result_.by_sample[i].excess; });
    Samples worst = samples_at(failing);
    worst.resize(std::min(worst.size(), kMostDisturbed));
    ValueList widened;
    for (JudgedOutput& output : outputs_) {
      const auto is_beyond = [&](size_t i) {
        return excess_in(output, *samples_[i], actual_[i].values.at(output.value->name())) > 1;
      };
      if (!may_widen_bounds(output) || std::ranges::none_of(failing, is_beyond)) continue;
      run_with_half_noise(trial_.original, worst);
      if (widen_bounds(output, worst)) widened.push_back(output.value);
    }
    if (widened.empty()) return;
    if (forgiven_.empty())
      result_.limits.push_back(
          fmt::format("on {}, {}. Rounding-sized noise moves {} of {} about as much, so a measure of the whole "
                      "decided; --tolerance {} bounds each element",
                      worst.front()->description, result_.by_sample[failing.front()].summary, listed(widened),
                      trial_.terms.original_model, trial_.criteria.tolerance()));
    for (const size_t i : failing) forgiven_.emplace(i, result_.by_sample[i].excess);
    for (const size_t i : all) result_.by_sample[i] = assess(i);
  }

  void look_past_ties() {
    const std::vector<size_t> failing = positions_such_as(&Assessment::fails);
    if (failing.empty()) return;
    Ties ties(trial_.original, trial_.candidate, trial_.criteria.tolerance(), trial_.allowance == Allowance::none);
    std::vector<std::optional<Ties::Tie>> found = ties.settle(samples_at(failing));
    const std::optional<std::string> many = ties.too_many(samples_.size(), trial_.criteria.is_half() ? 2e-2 : 5e-3);
    // Among equal scores, the original's own choice is as arbitrary.
    if (many && trial_.allowance == Allowance::none) run_again(failing);
    if (many && trial_.allowance != Allowance::none) run_with_half_noise(trial_.original, samples_at(failing));
    bool has_told = false;
    for (size_t k = 0; k < failing.size(); ++k) {
      if (!found[k]) continue;
      const size_t position = failing[k];
      if (many && !is_arbitrary(position)) {
        result_.by_sample[position].reason += "\n  ties           " + *many;
        continue;
      }
      actual_[position].values = std::move(found[k]->outputs);
      operand_errors_[position] = found[k]->operand_error;
      const std::string effect = std::exchange(result_.by_sample[position], assess(position)).summary;
      if (samples_[position]->role == SampleRole::probe) continue;
      note(fmt::format("rounding tipped a near tie in the {}, so both models were given the same choice there",
                       found[k]->node));
      // In 16 bits that is frequent enough for users to meet.
      if (trial_.criteria.is_half() && found[k]->is_inner && !std::exchange(has_told, true))
        result_.limits.push_back(fmt::format("on {}, rounding tips a near tie in the {}, and then {}",
                                             samples_[position]->description, found[k]->node, effect));
    }
  }

  // Whether rounding noise changes, in the original, every output that differs, and about as many of its elements.
  bool is_arbitrary(size_t position) const {
    const Sample& sample = *samples_[position];
    return std::ranges::all_of(outputs_, [&](const JudgedOutput& output) {
      const RuntimeValue& expected = sample.expected.at(output.value->name());
      const RuntimeValue& actual = actual_[position].values.at(output.value->name());
      const RuntimeValue* noisy = value_in(
          trial_.allowance == Allowance::none ? sample.second_runs->disturbed : *sample.with_half_noise, *output.value);
      const double tolerance = trial_.criteria.tolerance();
      if (difference_in(output, expected, actual).error <= tolerance) return true;
      return noisy != nullptr &&
             share_beyond(expected, *noisy, tolerance) >= kOwnShare * share_beyond(expected, actual, tolerance);
    });
  }

  void ask_the_original() {
    const std::vector<size_t> suspects =
        positions_such_as([](const Assessment& each) { return each.fails() || !each.warning.empty(); });
    bool is_settled = false;
    for (size_t k = 0; k < suspects.size(); ++k) {
      // One failure that stands is enough, so they are taken in runs that double.
      if (std::has_single_bit(k + 1)) {
        if (is_settled) break;
        const auto next = std::span(suspects).subspan(k, std::min(k + 1, suspects.size() - k));
        run_again({next.begin(), next.end()});
      }
      Assessment& assessment = result_.by_sample[suspects[k]];
      Assessment again = assess(suspects[k]);
      if (again.fails() && again.summary == assessment.summary) again.reason = assessment.reason;
      assessment = std::move(again);
      is_settled = is_settled || (assessment.fails() && samples_[suspects[k]]->role != SampleRole::probe);
    }
    for (const auto& [position, error] : operand_errors_)
      result_.by_sample[position].error = std::max(result_.by_sample[position].error, error);
    for (const auto& [slot, position] : unsteady_)
      outputs_[slot].unsteady_samples += samples_[position]->role != SampleRole::probe ? 1 : 0;
  }

  void hold_to_measure(const Tally& tally, Assessment& assessment) const {
    const bool is_first = !assessment.fails();
    assessment.excess = std::max(assessment.excess, tally.excess());
    if (!is_first || !assessment.fails()) return;
    const OutputMeasures measures = tally.result();
    // That is how a function says no.
    const bool is_refusal = measures.decided_by == Measure::function && measures.value >= 1e300;
    const std::string figures = is_refusal ? "the function says that they disagree"
                                : measures.value
                                    ? fmt::format("{} is {:.3g} (tolerance {:.3g})", name_of(measures.decided_by),
                                                  *measures.value, measures.tolerance)
                                    : fmt::format("{} has no rows to work on, and the largest error is {:.2g}",
                                                  name_of(measures.decided_by), measures.max_error.value_or(0));
    assessment.reason =
        fmt::format("{} output {}\n  measure        {}", trial_.terms.difference, quote(measures.output), figures);
    assessment.summary = fmt::format("in the output {}, {}", quote(measures.output), figures);
  }

  void take_measures() {
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      const JudgedOutput& output = outputs_[slot];
      const Criterion& criterion = output.fitting ? *output.fitting : output.criterion;
      Tally total(*output.value, criterion, trial_.criteria.function(), scrutiny_ == Scrutiny::thorough);
      for (size_t i = 0; i < samples_.size() && !output.is_random; ++i) {
        Assessment& assessment = result_.by_sample[i];
        if (!assessment.has_run || assessment.is_inconclusive || !errors_[i][slot]) continue;
        const bool is_probe = samples_[i]->role == SampleRole::probe;
        Tally alone(*output.value, criterion, trial_.criteria.function(), false);
        (is_probe ? alone : total)
            .add(samples_[i]->expected.at(output.value->name()), actual_[i].values.at(output.value->name()),
                 *errors_[i][slot]);
        if (is_probe) hold_to_measure(alone, assessment);
      }
      hold_to_measure(total, result_.overall);
      result_.measures.push_back(total.result());
    }
  }

  void admit_blind_spots() {
    const size_t counted_samples =
        std::ranges::count_if(samples_, [](const Sample* sample) { return sample->role != SampleRole::probe; });
    ValueList random;
    ValueList unsteady;
    ValueList silent;
    size_t blind = 0;
    for (const JudgedOutput& output : outputs_) {
      if (output.is_random) random.push_back(output.value);
      if (output.unsteady_samples > 0) unsteady.push_back(output.value);
      if (output.is_silent) silent.push_back(output.value);
      blind += output.is_random || output.is_silent || 2 * output.unsteady_samples > counted_samples ? 1 : 0;
    }
    const auto admit = [&](std::string finding) {
      if (blind == outputs_.size() && silent.empty()) {
        result_.doubt = std::move(finding);
      } else {
        note(std::move(finding));
      }
    };
    if (!random.empty()) {
      const ValueList before = shared_values_before(random);
      const bool has_compared = !before.empty() && compare_inner_values(before);
      admit("a random operator decides " + listed(random) + ", so only type and shape were compared" +
            (has_compared ? ", and the values before it" : ""));
    }
    if (!unsteady.empty())
      admit(fmt::format("two runs of {} differ in {}, which therefore could not be compared on some samples",
                        trial_.terms.original_model, listed(unsteady)));
    if (!silent.empty() && result_.excess(samples_, false) <= 1) check_values_before(silent, blind == outputs_.size());
  }

  ValueList shared_values_before(const ValueList& outputs) const {
    ValueList before;
    for (const Value* output : outputs) {
      const auto is_shared = [&](const Value& each) { return trial_.candidate.computes(each.name()); };
      for (const Value* value : values_before(*output, trial_.dependence, is_shared)) {
        if (std::ranges::find(before, value) == before.end()) before.push_back(value);
      }
    }
    return before;
  }

  void check_values_before(const ValueList& silent, bool nothing_else_tells) {
    const ValueList before = shared_values_before(silent);
    const std::string finding = listed(silent) + " came out constant, saturated, empty or NaN on every sample";
    if (!before.empty() && compare_inner_values(before))
      return note(finding + ", so the values before were compared too");
    const bool is_real = samples_.front()->is_real;
    const bool is_blank =
        is_real && std::ranges::all_of(silent, [&](const Value* output) {
          const Tensor& result = samples_.front()->expected.at(output->name()).tensor;
          return is_float(result.dtype()) &&
                 std::ranges::none_of(result.doubles(), [](double number) { return std::isnormal(number); });
        });
    if (!nothing_else_tells || (before.empty() && !is_blank)) return note(finding + ", which shows little");
    result_.doubt = finding + (before.empty() ? "" : ", and so did the values before") +
                    (is_real ? " (give other data with --sample-inputs)" : " (give real data with --sample-inputs)");
  }

  // False if none of them showed anything, or the runtime will not show them.
  bool compare_inner_values(const ValueList& values) try {
    Samples core = samples_;
    std::erase_if(core, [](const Sample* sample) { return sample->role != SampleRole::core; });
    std::vector<std::string> names(values.size());
    std::ranges::transform(values, names.begin(), &Value::name);
    std::vector<RunResult> expected = trial_.original.run(core, names);
    std::vector<RunResult> actual = trial_.candidate.run(core, names);
    bool showed_something = false;
    for (const Value* value : values) {
      std::vector<const RuntimeValue*> seen(core.size());
      std::ranges::transform(expected, seen.begin(),
                             [&](RunResult& outcome) { return &outcome.get().at(value->name()); });
      if (!is_informative(*value, seen)) continue;
      showed_something = true;
      for (size_t i = 0; i < core.size(); ++i) {
        const Difference difference =
            compare(*seen[i], in_type_of(seen[i]->tensor.dtype(), actual[i].get().at(value->name())));
        result_.overall.error = std::max(result_.overall.error, difference.error);
        record(result_.overall, *core[i], *value, difference, trial_.criteria.tolerance(), "the largest magnitude");
      }
    }
    return showed_something;
  } catch (const RuntimeFailure&) {
    return false;
  }

  const Trial& trial_;
  const Samples& samples_;
  Scrutiny scrutiny_;
  std::vector<JudgedOutput> outputs_;
  std::vector<RunResult> actual_;
  std::vector<std::vector<std::optional<double>>> errors_;  // by sample and output; absent where not compared
  std::map<size_t, double> operand_errors_;                 // of the samples with ties
  std::map<size_t, double> forgiven_;                       // by sample
  std::set<std::pair<size_t, size_t>> unsteady_;            // outputs and samples
  Judgement result_;
};

}  // namespace

double Judgement::excess(const Samples& samples, bool counts_probes) const {
  double largest = overall.excess;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (counts_probes || samples[i]->role != SampleRole::probe) largest = std::max(largest, by_sample[i].excess);
  }
  return largest;
}

Judgement judge(const Trial& trial, const Samples& samples, Scrutiny scrutiny) {
  return Judge(trial, samples, scrutiny).run();
}

}  // namespace onnxsmith
