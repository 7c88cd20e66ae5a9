#include "verify/output_traits.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "ops/purity.h"
#include "ops/traits.h"
#include "verify/counterparts.h"
#include "verify/shared_draws.h"

namespace onnxsmith {
namespace {

// Whether it draws numbers that the two models do not share.
bool draws_freely(const Node& node) {
  if (purity_of(node) != Purity::random || is_shared_draw(node)) return false;
  const std::vector<const Graph*> subgraphs = node.subgraphs();
  return subgraphs.empty() || std::ranges::any_of(subgraphs, [](const Graph* subgraph) {
           return !nodes_such_as(*subgraph, draws_freely).empty();
         });
}

// The operator that made its elements, which may have been moved about since.
Op source_of(const Value& value) {
  const Node* node = value.producer();
  while (node != nullptr && (node->op == Op::Cast || only_picks(*node))) node = node->input(0).producer();
  return node != nullptr ? node->op : Op::Other;
}

// Breadth first, until `visit` returns false.
template <class Visit>
void walk_back(const Value& start, Visit visit) {
  std::vector<const Value*> reached{&start};
  std::set<std::uint32_t> seen;
  for (size_t i = 0; i < reached.size() && visit(*reached[i]); ++i) {
    const Node* producer = reached[i]->producer();
    if (producer == nullptr) continue;
    for (const Value* value : dependencies(*producer)) {
      if (seen.insert(value->id()).second) reached.push_back(value);
    }
  }
}

}  // namespace

Dependence::Dependence(const Model& model) : on_inputs(model.value_id_limit()), on_chance(model.value_id_limit()) {
  for (const Value* input : model.graph().inputs()) on_inputs[input->id()] = !input->is_initializer();
  for (const Node& node : model.graph().nodes()) {
    const std::vector<const Value*> read = dependencies(node);
    // A shape is not what the input holds.
    const bool reads_data = node.op != Op::Shape && node.op != Op::Size;
    const bool from_inputs =
        is_shared_draw(node) ||
        (reads_data && std::ranges::any_of(read, [&](const Value* value) { return on_inputs[value->id()]; }));
    const bool has_fixed_shape =
        !reads_data && node.input(0).shape() != nullptr && is_fixed_by_inputs(*node.input(0).shape());
    const bool from_chance =
        draws_freely(node) ||
        (!has_fixed_shape && std::ranges::any_of(read, [&](const Value* value) { return on_chance[value->id()]; }));
    for (const Value* output : node.outputs()) {
      if (output == nullptr) continue;
      on_inputs[output->id()] = from_inputs;
      on_chance[output->id()] = from_chance;
    }
  }
}

bool is_squashed(const Value& value) {
  const Op op = source_of(value);
  return op == Op::Sigmoid || op == Op::Softmax || op == Op::Tanh || op == Op::HardSigmoid;
}

bool holds_probabilities(const Value& value) { return source_of(value) == Op::Sigmoid; }

bool holds_class_scores(const Value& output) {
  const Node* node = output.producer();
  while (node != nullptr && (node->op == Op::Cast || node->op == Op::Identity)) node = node->input(0).producer();
  if (node != nullptr &&
      (node->op == Op::Softmax || node->op == Op::LogSoftmax || (node->op == Op::Gemm && output.rank() == 2)))
    return true;
  const std::string name = lower_case(output.name());
  return name.find("logit") != std::string::npos || name.find("prob") != std::string::npos;
}

bool is_informative(const Value& value, std::span<const RuntimeValue* const> results) {
  constexpr double kSaturated = 1e-3;
  const bool squashed = is_squashed(value);
  std::optional<double> first;
  for (const RuntimeValue* result : results) {
    if (result->kind != RuntimeValue::Kind::tensor || !is_arithmetic(result->tensor.dtype())) return true;
    for (const double number : result->tensor.doubles()) {
      if (!std::isfinite(number) ||
          (squashed && std::abs(number - std::round(number)) < kSaturated && std::abs(number) < 2))
        continue;
      if (first.value_or(number) != number) return true;
      first = number;
    }
  }
  // One ordinary number, seen once, has had no chance to vary.
  const bool seen_once = results.size() == 1 && results.front()->tensor.count() == 1;
  return seen_once && is_float(results.front()->tensor.dtype()) && first.value_or(0) != 0;
}

std::vector<const Value*> values_before(const Value& value, const Dependence& dependence,
                                        const std::function<bool(const Value&)>& test) {
  constexpr size_t kFew = 6;
  std::vector<const Value*> found;
  walk_back(value, [&](const Value& each) {
    const bool is_useful = &each != &value && each.producer() != nullptr && is_float(each.dtype()) &&
                           !is_squashed(each) && dependence.on_inputs[each.id()] && !dependence.on_chance[each.id()];
    if (is_useful && test(each)) found.push_back(&each);
    return found.size() < kFew;
  });
  return found;
}

}  // namespace onnxsmith
