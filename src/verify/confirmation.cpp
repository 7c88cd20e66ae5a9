#include "verify/confirmation.h"

#include <algorithm>

#include "base/fail.h"

namespace onnxsmith {
namespace {

// How a model does in the chosen engine.
struct Showing {
  std::optional<Judgement> judgement;  // absent if it does not load
  std::vector<size_t> counted;         // the positions of the samples
  double error = 0;
  std::optional<std::string> failure;
  std::vector<std::string> limits;
};

// The samples on which the original runs in the chosen engine, with those results as the expected ones.
struct OwnResults {
  std::vector<Sample> samples;
  std::vector<size_t> positions;       // among all samples
  std::optional<std::string> refusal;  // of the first other one
};

class Confirmation {
 public:
  Confirmation(Original& original, Samples& samples, Verification& verdict)
      : original_(original),
        terms_(original.terms()),
        engine_(original.chosen_engine()),
        standby_(verdict.engine),
        samples_(samples),
        verdict_(verdict) {}

  void run(const Side& candidate, Allowance allowance) {
    const Showing theirs = showing_of(candidate, terms_.candidate, original_.side(), samples_, allowance);
    if (!theirs.failure) return adopt(theirs, standby_);

    const Side source = original_.in_chosen_engine(original_.native_side());
    if (!showing_of(source, terms_.original, original_.side(), samples_, Allowance::none).failure) {
      adopt(theirs, standby_);
      verdict_.limits.clear();
      return conclude(VerificationStatus::differs,
                      fmt::format("in {}, {} is right but {}", engine_.name(), terms_.original, *theirs.failure));
    }
    // The engine strays on the original too, as its quantized kernels do, so the two may still agree there.
    const OwnResults own = as_computed_by(source);
    if (std::ranges::count(own.samples, SampleRole::core, &Sample::role) > 0) {
      Showing alike = showing_of(candidate, terms_.candidate, source, pointers_to(own.samples), allowance);
      for (size_t& position : alike.counted) position = own.positions[position];
      if (own.refusal) alike.limits.push_back(*own.refusal);
      if (!alike.failure) return adopt(alike, engine_.name());
    }
    adopt(theirs, standby_);
    conclude(VerificationStatus::unverified,
             fmt::format("the two agree in {}, but in {}, which fails on {} too, {}", standby_, engine_.name(),
                         terms_.original_model, *theirs.failure));
  }

 private:
  Showing showing_of(const Side& side, std::string_view name, const Side& reference, const Samples& samples,
                     Allowance allowance) const try {
    // Two engines approximate a function otherwise, which shows where a wider sample drives it far out.
    const double slack_on_wider_samples = &reference.runner().engine() == &engine_ ? 1 : 4;
    Showing showing{
        original_.judge(reference, original_.in_chosen_engine(side), samples, Scrutiny::thorough, allowance)};
    const Assessment& overall = showing.judgement->overall;
    showing.error = overall.error;
    for (size_t i = 0; i < samples.size(); ++i) {
      const Assessment& assessment = showing.judgement->by_sample[i];
      if (assessment.is_inconclusive) continue;
      const std::string finding = fmt::format("on {}, {}", samples[i]->description, assessment.summary);
      if (assessment.fails() && samples[i]->role != SampleRole::core && assessment.excess <= slack_on_wider_samples) {
        showing.limits.push_back(fmt::format("in {}, {}", engine_.name(), finding));
        continue;
      }
      showing.counted.push_back(i);
      showing.error = std::max(showing.error, assessment.error);
      if (assessment.fails() && !showing.failure) showing.failure = finding;
    }
    if (overall.fails() && !showing.failure) showing.failure = overall.summary;
    return showing;
  } catch (const RuntimeFailure& failure) {
    if (!failure.blames_model()) throw;
    return {.failure = fmt::format("{} does not load: {}", name, failure.what())};
  }

  OwnResults as_computed_by(const Side& side) const try {
    std::vector<RunResult> results = side.run(samples_);
    OwnResults own;
    for (size_t i = 0; i < samples_.size(); ++i) {
      if (results[i].failure && results[i].failure->blames_model()) {
        own.refusal = own.refusal.value_or(fmt::format("in {}, {} itself does not run on {}: {}", engine_.name(),
                                                       terms_.original_model, samples_[i]->description,
                                                       results[i].failure->what()));
        continue;
      }
      own.positions.push_back(i);
      Sample& sample = own.samples.emplace_back(*samples_[i]);
      sample.expected = std::move(results[i].get());
      sample.second_runs.reset();
      sample.with_half_noise.reset();
    }
    return own;
  } catch (const RuntimeFailure&) {
    return {};
  }

  // If nothing ran, the figures stay those of ONNX Runtime, and so does the name.
  void adopt(const Showing& showing, const std::string& reference_engine) {
    if (!showing.judgement) return;
    verdict_.notes.push_back(fmt::format(
        "{} was held to what {} gives in {}. With both in {} {}, where alone any probes ran, the error is {:.2g}",
        terms_.candidate, terms_.original_model, reference_engine, standby_, verdict_.runtime_version,
        verdict_.max_error.value_or(0)));
    attribute_to(engine_, verdict_);
    verdict_.max_error = showing.error;
    verdict_.measures = showing.judgement->measures;
    verdict_.limits.insert(verdict_.limits.end(), showing.limits.begin(), showing.limits.end());
    const Samples all = std::exchange(samples_, {});
    verdict_.samples.clear();
    for (const size_t position : showing.counted) {
      samples_.push_back(all[position]);
      verdict_.samples.push_back(all[position]->description);
    }
    if (!showing.judgement->doubt.empty()) conclude(VerificationStatus::unverified, showing.judgement->doubt);
  }

  void conclude(VerificationStatus status, std::string reason) {
    verdict_.status = status;
    verdict_.reason = std::move(reason);
  }

  Original& original_;
  const Terms& terms_;
  Engine& engine_;
  std::string standby_;
  Samples& samples_;
  Verification& verdict_;
};

}  // namespace

void confirm_in_chosen_engine(const Side& native, Original& original, Samples& samples, Allowance allowance,
                              Verification& verdict) {
  Confirmation(original, samples, verdict).run(native, allowance);
}

}  // namespace onnxsmith
