#include "verify/calibration_set.h"

#include <algorithm>
#include <cmath>

#include "analysis/summary.h"
#include "base/fail.h"
#include "base/text.h"

namespace onnxsmith {
namespace {

// Each trial runs them all.
constexpr size_t kMostAtFirst = 12;
constexpr size_t kMostAdded = 3;

}  // namespace

CalibrationSet::CalibrationSet(Verifier& verifier) : verifier_(verifier), original_(verifier.original()) {
  const std::vector<Sample>& samples = original_.reference().samples();
  for (size_t i = 0; i < samples.size() && samples_.size() < kMostAtFirst; ++i) {
    const Sample& sample = samples[i];
    const bool is_held_back = sample.is_real && i > 0 && (i % 3 == 2 || samples.size() == 2);
    // A large sample would slow every trial down. It comes in if it fails.
    const bool is_large =
        sample.role != SampleRole::core && std::ranges::any_of(sample.feeds, [&](const auto& feed) {
          const auto first = std::ranges::find(samples.front().feeds, feed.first, &Feeds::value_type::first);
          return first != samples.front().feeds.end() &&
                 feed.second.tensor.count() > std::max<std::uint64_t>(first->second.tensor.count(), 1024);
        });
    if (sample.role != SampleRole::probe && !is_held_back && !is_large) add(sample);
  }
  original_.reference().redraw();
}

void CalibrationSet::add(const Sample& sample) {
  const auto is_same = [&](const Sample& other) {
    return std::ranges::equal(sample.feeds, other.feeds, [](const auto& a, const auto& b) {
      return a.second.tensor.shares_bytes_with(b.second.tensor);
    });
  };
  if (std::ranges::none_of(samples_, is_same)) samples_.push_back(sample);
}

bool CalibrationSet::add_failed_samples() {
  const std::vector<Sample> failed = verifier_.failures().samples;
  // A measure is taken over all samples together, so all of them fail together.
  const size_t most =
      failed.size() == original_.reference().samples().size() ? failed.size() : samples_.size() + kMostAdded;
  for (size_t i = 0; i < failed.size() && samples_.size() < most + (failed[i].is_real ? kMostAtFirst : 0); ++i)
    add(failed[i]);
  if (!failed.empty()) original_.reference().redraw();
  return !failed.empty();
}

bool CalibrationSet::add_failed_probes() {
  const Verifier::Failures& failures = verifier_.failures();
  for (const Sample& probe : failures.probes) add(probe);
  detours_ = failures.detours;
  return !failures.probes.empty() || !detours_.empty();
}

double CalibrationSet::excess_of(Model& candidate) try {
  const std::optional<Side> side = original_.side_for({candidate}, Arithmetic::simulated);
  if (!side) return INFINITY;
  const auto excess_on = [&](const Side& ours, const Side& theirs, const std::vector<Sample>& some) {
    const Samples samples = pointers_to(some);
    return original_.judge(ours, theirs, samples, Scrutiny::quick).excess(samples, true);
  };
  double excess = excess_on(original_.side(), *side, samples_);
  for (const Detour* detour : detours_) {
    if (const std::optional<Side> led = take_detour(*detour, *side))
      excess = std::max(excess, excess_on(detour->original, *led, detour->samples));
  }
  return excess;
} catch (const RuntimeFailure&) {
  return INFINITY;
}

std::vector<double> CalibrationSet::largest_values(Model& model, const std::vector<std::string>& outputs) try {
  const std::optional<Side> side =
      original_.side_for({model}, has_half_floats(model) ? Arithmetic::widened : Arithmetic::native);
  if (!side) return {};
  std::vector<double> largest(outputs.size());
  for (const RunResult& outcome : side->run_own(pointers_to(samples_), outputs)) {
    for (size_t i = 0; i < outputs.size() && !outcome.failure; ++i) {
      for (const double number : outcome.values.at(outputs[i]).tensor.doubles())
        largest[i] = std::isfinite(number) ? std::max(largest[i], number) : largest[i];
    }
  }
  return largest;
} catch (const RuntimeFailure&) {
  return {};
}

std::optional<std::string> CalibrationSet::note() const {
  const auto seen = static_cast<size_t>(std::ranges::count(samples_, true, &Sample::is_real));
  const size_t all = original_.reference().samples().size();
  if (seen == 0) return std::nullopt;
  if (seen == all)
    return fmt::format("calibration saw {}, so other inputs may be further off; give more with --sample-inputs",
                       all == 1 ? "the only sample" : "every sample");
  return fmt::format("calibration saw {} of the {} samples, and the others were held back", seen, all);
}

}  // namespace onnxsmith
