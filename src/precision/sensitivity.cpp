// Rounding errors of different nodes are nearly independent, so their squares add. The nodes are split into runs, and
// the error that each run causes on its own is measured; the worst runs are split further.

#include "precision/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onnxsmith {
namespace {

constexpr int kMostConfirmations = 12;
// Keeping this share of the model is cheap enough to stop looking for less.
constexpr double kCheapShare = 0.03;

struct Run {
  size_t begin;
  size_t end;
  double cost;
  double variance;  // the square of the error with this run alone narrowed
};

std::vector<bool> flags_for(size_t count, const std::vector<Run>& runs, size_t taken, bool inside) {
  std::vector<bool> flags(count, !inside);
  for (size_t i = 0; i < taken; ++i) std::fill(flags.begin() + runs[i].begin, flags.begin() + runs[i].end, inside);
  return flags;
}

double cost_of_runs(std::vector<Run>::const_iterator begin, std::vector<Run>::const_iterator end) {
  return std::accumulate(begin, end, 0.0, [](double sum, const Run& run) { return sum + run.cost; });
}

// Sorts the runs by what keeping them gains for its cost, and returns how many it takes to leave at most `variance`.
size_t runs_needed(std::vector<Run>& runs, double variance) {
  std::ranges::stable_sort(runs, std::greater(), [](const Run& run) { return run.variance / run.cost; });
  size_t needed = runs.size();
  for (double left = 0; needed > 0 && (left += runs[needed - 1].variance) <= variance;) --needed;
  return needed;
}

}  // namespace

std::optional<std::vector<bool>> choose_sensitive_nodes(const std::vector<double>& costs, double tolerance,
                                                        const ErrorWith& error_with, int most_calls,
                                                        double most_share) {
  const size_t count = costs.size();
  const double error = error_with(std::vector<bool>(count, false));
  if (error <= tolerance || count == 0) return std::vector<bool>(count, false);

  // A model this sensitive varies much from sample to sample, so the choice leaves a margin.
  const double aim = tolerance / 2;
  const auto cost_of = [&](size_t begin, size_t end) {
    return std::accumulate(costs.begin() + begin, costs.begin() + end, 0.0);
  };
  const auto measured = [&](size_t begin, size_t end) {
    Run run{begin, end, cost_of(begin, end), 0};
    run.variance = std::pow(error_with(flags_for(count, {run}, 1, false)), 2);
    return run;
  };
  std::vector<Run> runs{{0, count, cost_of(0, count), error * error}};
  for (int split = 0; split < (most_calls - 2) / 2; ++split) {
    const auto chosen = runs.begin() + static_cast<std::ptrdiff_t>(std::max<size_t>(runs_needed(runs, aim * aim), 1));
    if (cost_of_runs(runs.begin(), chosen) <= kCheapShare * cost_of(0, count)) break;
    const auto worst = std::max_element(runs.begin(), chosen, [](const Run& a, const Run& b) {
      return (a.end - a.begin > 1 ? a.cost : 0) < (b.end - b.begin > 1 ? b.cost : 0);
    });
    if (worst->end - worst->begin == 1) break;
    const size_t middle = (worst->begin + worst->end) / 2;
    const Run second = measured(middle, worst->end);
    *worst = measured(worst->begin, middle);
    runs.push_back(second);
  }

  // The estimate is only a guide, so each choice is confirmed.
  size_t taken = std::max<size_t>(runs_needed(runs, aim * aim), 1);
  for (int confirmation = 0; confirmation < kMostConfirmations && taken < runs.size(); ++confirmation) {
    const auto end = runs.begin() + static_cast<std::ptrdiff_t>(taken);
    if (cost_of_runs(runs.begin(), end) > most_share * cost_of(0, count)) break;
    std::vector<bool> kept = flags_for(count, runs, taken, true);
    if (error_with(kept) <= (aim + tolerance) / 2) return kept;
    taken += 1 + confirmation / 4;
  }
  return std::nullopt;
}

}  // namespace onnxsmith
