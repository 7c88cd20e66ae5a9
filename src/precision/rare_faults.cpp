#include "precision/rare_faults.h"

#include <algorithm>
#include <functional>
#include <set>

#include "analysis/cost.h"
#include "ops/data_flow.h"
#include "ops/traits.h"
#include "precision/hazards.h"

namespace onnxsmith {
namespace {

// Null unless the node turns floats into a choice from which more is computed.
const Value* inner_choice_of(const Node& node) {
  const bool chooses = node.op == Op::ArgMax || node.op == Op::ArgMin || node.op == Op::TopK || node.op == Op::Round ||
                       node.op == Op::Floor || node.op == Op::Ceil || node.op == Op::Hardmax || node.op == Op::Sign ||
                       node.op == Op::ThresholdedRelu || node.op == Op::Shrink || is_comparison(node.op);
  if (!chooses || node.input(0).dtype() != DType::float32) return nullptr;
  const Value* choice = node.optional_output(node.op == Op::TopK ? 1 : 0);
  const auto is_output = [](const Use& use) { return use.node->is_result() && use.node->graph().is_main(); };
  return choice != nullptr && !std::ranges::all_of(choice->uses(), is_output) ? choice : nullptr;
}

// As opposed to a label that is looked up.
bool leads_to_floats(const Value& choice) {
  constexpr size_t kMostVisits = 16;
  std::vector<const Value*> reached{&choice};
  for (size_t i = 0; i < reached.size() && i < kMostVisits; ++i) {
    if (is_float(reached[i]->dtype())) return true;
    for (const Use& use : reached[i]->uses()) {
      if (const Value* result = use.node->optional_output(0)) reached.push_back(result);
    }
  }
  return false;
}

// All the nodes that the choice is made from, or none if they hold more weights than that.
std::vector<const Node*> sources_of(const Node& choice, double most_weights) {
  constexpr size_t kMostNodes = 256;
  std::vector<const Node*> sources{&choice};
  std::set<std::uint32_t> seen;
  double weights = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    weights += weight_elements(*sources[i]);
    if (weights > most_weights || i == kMostNodes) return {};
    std::vector<const Value*> reads(sources[i]->inputs().begin(), sources[i]->inputs().end());
    for (const Handover& handover : handovers(*sources[i])) reads.push_back(handover.from);
    for (const Value* read : reads) {
      if (read == nullptr || !is_float(read->dtype())) continue;
      const Node* node = read->is_input() ? read->graph().owner() : read->producer();
      if (node != nullptr && seen.insert(node->id()).second) sources.push_back(node);
    }
  }
  return sources;
}

void keep_choices(const Graph& graph, KeptNodes& kept) {
  constexpr double kCheapShare = 0.1;
  constexpr double kFewWeights = 1 << 15;
  double weights = 0;
  for_each_node(graph, [&](const Node& node) { weights += weight_elements(node); });
  for_each_node(graph, [&](const Node& node) {
    const Value* choice = inner_choice_of(node);
    if (choice == nullptr) return;
    const double always_cheap = !is_comparison(node.op) && leads_to_floats(*choice) ? kFewWeights : 0;
    const std::vector<const Node*> sources = sources_of(node, std::max(always_cheap, kCheapShare * weights));
    for (const Node* source : sources) kept.keep(*source, kept_for::kChoice);
    // Scores that are rounded just before the choice tie far more often. Most comparisons only spell out an activation.
    if (!sources.empty() || is_comparison(node.op)) return;
    kept.keep(node, kept_for::kChoice);
    keep_before(&node.input(0), kept_for::kChoice, kept);
  });
}

// The nodes that take a state to its next value with no layer or bound between, if they compute anything. In 16 bits, a
// sum stops growing after 2,048 equal steps, and a slow decay becomes none.
std::vector<const Node*> update_of_state(const std::function<bool(const Value*)>& is_state, const Value& next) {
  constexpr size_t kMostSteps = 8;
  constexpr size_t kMostVisits = 64;
  std::vector<std::vector<const Node*>> paths{{next.producer()}};
  for (size_t i = 0; i < paths.size() && i < kMostVisits; ++i) {
    const Node* node = paths[i].back();
    std::vector<const Node*> path = paths[i];
    if (node == nullptr || path.size() > kMostSteps || bounds_result(*node)) continue;
    const bool adds_product = node->op == Op::Gemm && node->optional_input(2) != nullptr;
    if (!adds_product && !is_elementwise(node->op) && !only_moves(*node)) continue;
    const auto computes = [](const Node* each) { return !only_moves(*each); };
    for (const Value* input : node->inputs().subspan(adds_product ? 2 : 0)) {
      if (input == nullptr || input->dtype() != DType::float32) continue;
      if (is_state(input) && std::ranges::any_of(path, computes)) return path;
      paths.emplace_back(path).push_back(input->producer());
    }
  }
  return {};
}

void keep_states(const Graph& graph, KeptNodes& kept) {
  for_each_node(graph, [&](const Node& owner) {
    for (const Handover& step : handovers(owner)) {
      if (!step.to->is_input() || &step.from->graph() != &step.to->graph()) continue;
      for (const Node* node : update_of_state([&](const Value* value) { return value == step.to; }, *step.from)) {
        kept.keep(*node, kept_for::kState);
        kept.keep(owner, kept_for::kState);
      }
    }
  });
  // The data comes first, and a state after it.
  for (const Value* output : graph.outputs()) {
    const auto is_state = [&](const Value* value) {
      return value->is_input() && value != graph.inputs().front() && !value->is_initializer() &&
             value->rank() == output->rank();
    };
    for (const Node* node : update_of_state(is_state, *output)) kept.keep(*node, kept_for::kState);
  }
}

}  // namespace

void keep_choices_and_states(const Graph& graph, KeptNodes& kept) {
  keep_choices(graph, kept);
  keep_states(graph, kept);
}

}  // namespace onnxsmith
