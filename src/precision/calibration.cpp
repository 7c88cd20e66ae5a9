#include "precision/calibration.h"

#include <algorithm>
#include <array>

#include "analysis/cost.h"
#include "precision/sensitivity.h"

namespace onnxsmith {
namespace {

// A quarter of float16's range is left for data that is larger than the samples.
constexpr double kLargestSafe = 65504.0 / 4;
constexpr double kSmallestSafe = 0x1p-13;

// Values inside subgraphs cannot be seen from outside; the search for sensitive nodes covers those.
MeasuredReasons check_ranges(Model& model, CalibrationSet& samples) {
  Graph& graph = model.graph();
  std::vector<Value*> values;
  for_each_value(graph, [&](Value& value) {
    if (value.dtype() == DType::float32 && !value.stored && !value.sparse) values.push_back(&value);
  });
  std::vector<std::string> probes;
  for (Value* value : values) {
    Node* before = value->producer() != nullptr ? value->producer()->next() : graph.nodes().begin().node;
    Value* magnitude = &graph.add_node(Op::Abs, std::array{value}, {}, "range_", before).output();
    Value& largest = graph.add_node(Op::ReduceMax, std::array{magnitude}, {{"keepdims", 0}}, "range_", before).output();
    graph.add_output(largest, {{Type::tensor(DType::float32)}});
    probes.push_back(largest.name());
  }
  const std::vector<double> largest = samples.largest_values(model, probes);

  MeasuredReasons reasons;
  for (size_t i = 0; i < largest.size(); ++i) {
    const bool overflows = largest[i] > kLargestSafe;
    if (!overflows && !(largest[i] > 0 && largest[i] < kSmallestSafe)) continue;
    const std::string_view reason = overflows ? kept_for::kOverflow : kept_for::kUnderflow;
    if (values[i]->producer() != nullptr) reasons.emplace(values[i]->producer()->name, reason);
    for (const Use& use : values[i]->uses()) reasons.emplace(use.node->name, reason);
  }
  return reasons;
}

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

std::unique_ptr<Context> converted_with(const Trials& trials, const MeasuredReasons& reasons) {
  std::unique_ptr<Context> trial = trials.simplified.clone();
  trials.plan.apply(*trial, reasons);
  trials.declare(*trial);
  return trial;
}

}  // namespace

MeasuredReasons nodes_out_of_range(const Trials& trials, const OptimizeOptions& options) {
  if (half_type_of(options) != DType::float16 || options.weights_only) return {};
  return check_ranges(trials.simplified.clone()->model, trials.samples);
}

MeasuredReasons with_sensitive_nodes(const Trials& trials, MeasuredReasons reasons, double share,
                                     const std::function<void(double)>& progress) {
  constexpr double kMostRuns = 50;
  std::vector<const Node*> nodes = trials.plan.narrowable(trials.simplified.model);
  std::erase_if(nodes, [&](const Node* node) { return reasons.contains(node->name); });
  const auto reasons_for = [&](const std::vector<bool>& kept) {
    MeasuredReasons more = reasons;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (kept[i]) more.emplace(nodes[i]->name, kept_for::kSensitivity);
    }
    return more;
  };
  if (share == 0) return reasons_for(std::vector<bool>(nodes.size(), true));
  int runs = 0;
  return reasons_for(choose_sensitive_nodes(costs_of(nodes), share, [&](const std::vector<bool>& kept) {
    progress(++runs / kMostRuns);
    return trials.samples.excess_of(converted_with(trials, reasons_for(kept))->model);
  }));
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
    const std::unique_ptr<Context> trial = converted_with(trials, narrowing_only(count));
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
