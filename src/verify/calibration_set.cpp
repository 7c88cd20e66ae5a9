#include "verify/calibration_set.h"

#include <algorithm>
#include <cmath>

#include "analysis/cost.h"
#include "analysis/summary.h"
#include "base/fail.h"
#include "base/text.h"
#include "verify/samples/workload.h"
#include "verify/simulation.h"

namespace onnxsmith {

bool CalibrationSet::add(const Sample& sample) {
  const auto is_same = [&](const Sample& other) {
    return sample.steps == other.steps &&
           std::ranges::equal(sample.feeds, other.feeds, [](const auto& a, const auto& b) {
             return a.second.tensor.shares_bytes_with(b.second.tensor);
           });
  };
  if (std::ranges::any_of(samples_, is_same)) return false;
  samples_.push_back(sample);
  return true;
}

void CalibrationSet::add_worst_samples() {
  constexpr double kWorkPerRound = 4e9;
  const size_t most = samples_.empty() ? 8 : 3;
  struct Offer {
    const Sample* sample;
    double work;
    std::pair<bool, double> merit;
  };
  std::vector<Offer> offers;
  for (const auto& [sample, excess] : verifier_.failures().excesses) {
    const double work = work_of(original_.graph(), sample);
    // Of those that fail, a large one would slow every trial down.
    offers.push_back({&sample, work, {excess >= 1, std::min(excess, 1e3) / std::max(work, kWorkPerRound)}});
  }
  std::ranges::stable_sort(offers, std::greater(), &Offer::merit);
  // A third of the real samples are held back, unless they fail later.
  const auto real =
      static_cast<size_t>(std::ranges::count_if(offers, [](const Offer& each) { return each.sample->is_real; }));
  size_t real_left = samples_.empty() ? std::max<size_t>(2 * real / 3, 1) : real;
  const bool is_first_round = samples_.empty();
  const bool failed_together = offers.empty() || !offers.front().merit.first;
  double work = 0;
  size_t added = 0;
  for (const Offer& offer : offers) {
    const bool is_wanted = offer.merit.first || is_first_round || failed_together;
    const bool has_room = added == 0 || (added < most && work + offer.work <= kWorkPerRound);
    if (!is_wanted || !has_room || (offer.sample->is_real && real_left == 0) || !add(*offer.sample)) continue;
    real_left -= offer.sample->is_real ? 1 : 0;
    work += offer.work;
    ++added;
  }
}

bool CalibrationSet::redraw() {
  original_.reference().redraw();
  return std::ranges::any_of(original_.reference().samples(),
                             [](const Sample& each) { return each.recipe && !each.is_real; });
}

double CalibrationSet::work() const {
  // For writing and loading it.
  constexpr double kWorkPerWeight = 100;
  double work = 0;
  for_each_node(original_.graph(), [&](const Node& node) { work += kWorkPerWeight * weight_elements(node); });
  for (const Sample& sample : samples_) work += work_of(original_.graph(), sample);
  return work;
}

bool CalibrationSet::add_failed_probes() {
  const Verifier::Failures& failures = verifier_.failures();
  for (const Sample& probe : failures.probes) add(probe);
  detours_ = failures.detours;
  return !failures.probes.empty() || !detours_.empty();
}

double CalibrationSet::excess_of(Model& candidate, Allowance allowance) try {
  const std::optional<Side> side = original_.side_for({candidate}, original_.arithmetic_for(candidate));
  if (!side) return INFINITY;
  const auto excess_on = [&](const Side& ours, const Side& theirs, const std::vector<Sample>& some) {
    const Samples samples = pointers_to(some);
    return original_.judge(ours, theirs, samples, Scrutiny::quick, allowance).excess(samples, true);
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

Magnitudes CalibrationSet::magnitudes_in(Model& model) try {
  const std::optional<Side> side =
      original_.side_for({model}, has_half_floats(model) ? Arithmetic::widened : Arithmetic::native);
  if (!side) return {};
  Magnitudes largest;
  for (const RunResult& outcome : side->edited(watch_magnitudes).run(pointers_to(samples_)))
    merge_magnitudes(largest, outcome.magnitudes);
  return largest;
} catch (const RuntimeFailure&) {
  return {};
}

std::optional<std::string> CalibrationSet::note() const {
  const auto seen = static_cast<size_t>(std::ranges::count(samples_, true, &Sample::is_real));
  const auto all = static_cast<size_t>(std::ranges::count(original_.reference().samples(), true, &Sample::is_real));
  if (seen == 0) return std::nullopt;
  if (seen == all)
    return fmt::format("calibration saw {}, so other inputs may be further off; give more with --sample-inputs",
                       all == 1 ? "the only sample" : "every sample");
  return fmt::format("calibration saw {} of the {} samples, and the others were held back", seen, all);
}

}  // namespace onnxsmith
