#include "precision/calibration.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/cost.h"
#include "precision/sensitivity.h"
#include "precision/stored_weights.h"
#include "verify/simulation.h"

namespace onnxsmith {
namespace {

// Each node's share of the weights, of the multiply-adds, and of the nodes.
std::vector<double> costs_of(const std::vector<const Node*>& nodes) {
  double weights = 1;
  double work = 1;
  for (const Node* node : nodes) {
    weights += weight_elements(*node);
    work += nominal_multiply_adds(*node);
  }
  std::vector<double> costs(nodes.size());
  std::ranges::transform(nodes, costs.begin(), [&](const Node* node) {
    return weight_elements(*node) / weights + nominal_multiply_adds(*node) / work +
           0.25 / static_cast<double>(nodes.size());
  });
  return costs;
}

std::unique_ptr<Context> converted_with(const Trials& trials, const MeasuredReasons& reasons, bool is_trial = true) {
  std::unique_ptr<Context> trial = trials.simplified.clone();
  trials.plan.apply(*trial, reasons, is_trial);
  trials.declare(*trial);
  return trial;
}

// Of the error that a search aims under, what rounded weights may bring it up to.
constexpr double kWeightsShare = 0.85;

using Nodes = std::vector<const Node*>;

// A search may take about ten seconds, by the estimate of its work.
int affordable_trials(const Trials& trials) {
  constexpr double kMostWork = 2e11;
  return static_cast<int>(std::min(kMostWork / trials.samples.work(), 100.0));
}

// For a search that has to find something.
std::vector<bool> choose_or_keep_all(const Trials& trials, const std::vector<double>& costs, double tolerance,
                                     const ErrorWith& error_with) {
  constexpr int kFewestTrials = 24;
  return choose_sensitive_nodes(costs, tolerance, error_with, std::max(affordable_trials(trials), kFewestTrials))
      .value_or(std::vector<bool>(costs.size(), true));
}

// A search among some nodes, on top of reasons that stand.
class Search {
 public:
  Search(const Trials& trials, MeasuredReasons standing, Nodes nodes, Allowance allowance)
      : trials_(trials), standing_(std::move(standing)), nodes_(std::move(nodes)), allowance_(allowance) {}

  const Nodes& nodes() const { return nodes_; }

  MeasuredReasons reasons_for(const std::vector<bool>& kept) const {
    MeasuredReasons reasons = standing_;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (kept[i])
        reasons[nodes_[i]->name] = has_large_weight(*nodes_[i]) ? kept_for::kSensitiveWeights : kept_for::kSensitivity;
    }
    return reasons;
  }

  double operator()(const std::vector<bool>& kept) {
    constexpr double kUsualRuns = 30;
    ++runs_;
    trials_.progress("measuring", runs_ / (runs_ + kUsualRuns));
    return trials_.samples.excess_of(converted_with(trials_, reasons_for(kept))->model, allowance_);
  }

 private:
  const Trials& trials_;
  MeasuredReasons standing_;
  Nodes nodes_;
  Allowance allowance_;
  int runs_ = 0;
};

// Those of which the arithmetic or the weights are still rounded.
Nodes rounded_nodes(const Trials& trials, const MeasuredReasons& reasons) {
  Nodes nodes = trials.plan.narrowable(trials.simplified.model);
  std::erase_if(nodes, [&](const Node* node) {
    const auto reason = reasons.find(node->name);
    return reason != reasons.end() && (reason->second == kept_for::kSensitiveWeights || !has_large_weight(*node));
  });
  return nodes;
}

// Of the nodes that were found sensitive, finds those that need their weights in float32 too.
MeasuredReasons with_fewer_exact_weights(const Trials& trials, const MeasuredReasons& before, MeasuredReasons found,
                                         double share, Allowance allowance) {
  Nodes nodes = rounded_nodes(trials, before);
  std::erase_if(nodes, [&](const Node* node) {
    const auto reason = found.find(node->name);
    return reason == found.end() || reason->second != kept_for::kSensitiveWeights;
  });
  if (nodes.empty() || trials.plan.keeps_arithmetic()) return found;
  std::vector<double> costs;
  for (const Node* node : nodes) {
    costs.push_back(weight_elements(*node));
    found[node->name] = before.contains(node->name) ? before.at(node->name) : kept_for::kSensitivity;
  }
  Search search(trials, std::move(found), nodes, allowance);
  // What the rest of the model causes is no part of any run's error.
  const double floor = search(std::vector<bool>(nodes.size(), true));
  const auto beyond_floor = [&](double error) { return std::sqrt(std::max(error * error - floor * floor, 0.0)); };
  const double allowed = beyond_floor(kWeightsShare * share);
  if (!(allowed > 0)) return search.reasons_for(std::vector<bool>(nodes.size(), true));
  return search.reasons_for(choose_or_keep_all(
      trials, costs, allowed, [&](const std::vector<bool>& kept) { return beyond_floor(search(kept)); }));
}

}  // namespace

MeasuredReasons nodes_out_of_range(const Trials& trials) {
  const Magnitudes magnitudes = trials.samples.magnitudes_in(trials.simplified.clone()->model);
  MeasuredReasons reasons;
  for (const auto& [value, kind] : misfits_of_float16(trials.simplified.model, magnitudes, DType::float32)) {
    const std::string_view reason = kind == Misfit::Kind::overflows  ? kept_for::kOverflow
                                    : kind == Misfit::Kind::vanishes ? kept_for::kUnderflow
                                                                     : kept_for::kNeverRun;
    const auto keep = [&](const Node* node) {
      if (node != nullptr) reasons.emplace(node->name, reason);
    };
    // A value that enters or leaves a body has the type of the body's owner.
    keep(value->producer() != nullptr ? value->producer() : value->graph().owner());
    for (const Use& use : value->uses()) keep(use.node->is_result() ? use.node->graph().owner() : use.node);
  }
  return reasons;
}

MeasuredReasons with_sensitive_nodes(const Trials& trials, const MeasuredReasons& reasons, double share) {
  const Allowance allowance = trials.verifier.original().allowance();
  Search search(trials, reasons, rounded_nodes(trials, reasons), allowance);
  if (share == 0) return search.reasons_for(std::vector<bool>(search.nodes().size(), true));
  const std::vector<bool> kept = choose_or_keep_all(trials, costs_of(search.nodes()), share, std::ref(search));
  return with_fewer_exact_weights(trials, reasons, search.reasons_for(kept), share, allowance);
}

std::optional<MeasuredReasons> with_few_sensitive_nodes(const Trials& trials, const MeasuredReasons& reasons,
                                                        double share, bool may_keep_most) {
  // Fewer cannot single out a tenth of a model.
  constexpr int kFewestTrials = 10;
  constexpr int kTrialsForTwoSearches = 60;
  constexpr double kCheapShare = 0.1;
  const int most_trials = affordable_trials(trials);
  if (most_trials < kFewestTrials) return std::nullopt;
  Search search(trials, reasons, rounded_nodes(trials, reasons), Allowance::none);
  // The nodes may be many if a second search can show that their weights need not stay.
  const std::vector<double> costs = costs_of(search.nodes());
  const bool can_search_twice = most_trials >= kTrialsForTwoSearches;
  const auto kept = can_search_twice && may_keep_most
                        ? choose_or_keep_all(trials, costs, share, std::ref(search))
                        : choose_sensitive_nodes(costs, share, std::ref(search), most_trials / 2,
                                                 can_search_twice ? 0.5 : kCheapShare);
  if (!kept) return std::nullopt;
  MeasuredReasons found = with_fewer_exact_weights(trials, reasons, search.reasons_for(*kept), share, Allowance::none);
  MeasuredReasons exact = found;
  std::erase_if(exact, [](const auto& entry) { return entry.second != kept_for::kSensitiveWeights; });
  const bool is_cheap = narrowable_weights(trials, &exact) <=
                        std::max(kWeightsWorthALooserBound, kCheapShare * narrowable_weights(trials));
  return is_cheap ? std::optional(std::move(found)) : std::nullopt;
}

double narrowable_weights(const Trials& trials, const MeasuredReasons* reasons) {
  double count = 0;
  for (const Node* node : trials.plan.narrowable(trials.simplified.model))
    count += reasons == nullptr || reasons->contains(node->name) ? weight_elements(*node) : 0;
  return count;
}

void avoid_optimizer_faults(const Trials& trials, MeasuredReasons& reasons) {
  constexpr int kMostSearches = 8;
  std::vector<const Node*> nodes = trials.plan.narrowable(trials.simplified.model);
  // Of the nodes in a fusion that fails, this blames the earliest: a Transpose, and not the MatMul after it.
  std::ranges::reverse(nodes);
  const auto narrowing_only = [&](size_t count) {
    MeasuredReasons more = reasons;
    for (const Node* node : std::span(nodes).subspan(count)) more.emplace(node->name, kept_for::kOptimizer);
    return more;
  };
  const auto loads_with = [&](size_t count) {
    const std::unique_ptr<Context> trial = converted_with(trials, narrowing_only(count), false);
    return !trials.verifier.optimizer_failure(Candidate::of(*trial));
  };

  // Each search finds the next node that cannot be narrowed together with those passed so far.
  size_t safe = 0;
  for (int search = 0; search < kMostSearches && safe < nodes.size(); ++search) {
    for (size_t unsafe = nodes.size(); unsafe - safe > 1;) {
      const size_t middle = (safe + unsafe) / 2;
      if (loads_with(middle)) {
        safe = middle;
      } else {
        unsafe = middle;
      }
    }
    reasons.emplace(nodes[safe++]->name, kept_for::kOptimizer);
    if (loads_with(nodes.size())) return;
  }
  reasons = narrowing_only(safe);
}

}  // namespace onnxsmith
