#include "verify/simulation.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/cost.h"
#include "ir/sort.h"
#include "rewrite/prune.h"
#include "transforms/retype/widen.h"

namespace onnxsmith {
namespace {

void make_rounding(Node& node, Value& operand, DType type, std::int64_t terms) {
  node.op = Op::Other;
  node.op_type = rounding::kOperator;
  node.domain = rounding::kDomain;
  node.schema = nullptr;
  node.attributes = {{rounding::kType, type}, {rounding::kLabel, operand.name()}, {rounding::kTerms, terms}};
  node.set_input(0, &operand);
  // The engine infers no shape for the operator, and a Scan needs the ranks of its body's results.
  Type type_of_result = Type::tensor(DType::float32);
  if (operand.rank()) type_of_result.shape = Shape(*operand.rank());
  node.output().declared = std::make_unique<Declaration>(Declaration{type_of_result});
}

void import_rounding(Model& model) {
  if (model.graph().opset(rounding::kDomain) == 0) model.graph().opsets.push_back({rounding::kDomain, 1});
}

// By the name of each node with a 16-bit result.
std::map<std::string, std::int64_t> terms_of_sums(const Model& model) {
  std::map<std::string, std::int64_t> terms;
  for_each_node(model.graph(), [&](const Node& node) {
    const Value* result = node.optional_output(0);
    if (result != nullptr && is_half(result->dtype())) terms[node.name] = nominal_terms(node);
  });
  return terms;
}

bool is_bounded(const Value& value) {
  const Node* node = value.producer();
  return value.stored || (node != nullptr && (node->op == Op::Sigmoid || node->op == Op::HardSigmoid ||
                                              node->op == Op::Tanh || node->op == Op::Softmax || node->op == Op::Clip));
}

// Other inputs may make a layer's results four times as large as the samples did. A product of two of them then grows
// 16 times, and an exponential whose argument doubles is squared.
double largest_safe(const Value& value) {
  constexpr double kLargestHalf = 65504;
  constexpr double kGrowth = 4;
  const Node* node = value.producer();
  if (node != nullptr && node->op == Op::Exp) return std::sqrt(kLargestHalf / kGrowth);
  const bool is_product =
      node != nullptr && (node->op == Op::Pow || ((node->op == Op::Mul || node->op == Op::MatMul) &&
                                                  !is_bounded(node->input(0)) && !is_bounded(node->input(1))));
  return kLargestHalf / kGrowth / (is_product ? kGrowth : 1);
}

}  // namespace

void simulate_halves(Model& model, bool sums_in_half) {
  const auto terms = sums_in_half ? terms_of_sums(model) : std::map<std::string, std::int64_t>();
  widen_for_running(model, true);
  // A pair of Casts rounds alike, but takes three times as long and notes nothing.
  for_each_node(model.graph(), [&](Node& node) {
    if (node.op != Op::Cast || node.output().dtype() != DType::float32) return;
    Value& half = node.input(0);
    if (!is_half(half.dtype()) || half.producer_if(Op::Cast) == nullptr) return;
    Value& operand = half.producer()->input(0);
    if (operand.dtype() != DType::float32) return;
    const auto summed = operand.producer() != nullptr ? terms.find(operand.producer()->name) : terms.end();
    make_rounding(node, operand, half.dtype(), summed != terms.end() ? summed->second : 1);
    prune(half);
  });
  import_rounding(model);
}

void watch_magnitudes(Model& model) {
  std::vector<Value*> values;
  for_each_graph(model.graph(), [&](Graph& graph) {
    for_each_value(graph, [&](Value& value) {
      const bool is_passed_on = value.is_input() && value.is_output();
      if (value.dtype() == DType::float32 && !value.stored && !value.sparse && !is_passed_on) values.push_back(&value);
    });
  });
  for (Value* value : values) {
    // With its readers behind it, the watcher runs at once, and so keeps no value in memory for longer.
    const std::vector<Use> uses = value->uses();
    Node& watcher = value->graph().add_node(Op::Identity, std::array{value}, {}, "watch_", nullptr);
    watcher.output().type = value->type;
    make_rounding(watcher, *value, DType::float32, 1);
    if (value->is_output()) Graph::swap_names(*value, watcher.output());
    for (const Use& use : uses) model.edit(*use.node).set_input(use.slot, &watcher.output());
  }
  import_rounding(model);
  sort_nodes(model);
}

std::vector<Misfit> misfits_of_float16(const Model& model, const Magnitudes& magnitudes, DType watched) {
  constexpr double kSmallestSafe = 0x1p-13;
  std::vector<Misfit> misfits;
  for_each_graph(model.graph(), [&](const Graph& graph) {
    bool has_run = false;
    for_each_value(graph, [&](const Value& value) {
      const auto noted = magnitudes.find(value.name());
      if (noted == magnitudes.end()) return;
      has_run = true;
      if (noted->second > largest_safe(value)) misfits.push_back({&value, Misfit::Kind::overflows});
      if (noted->second > 0 && noted->second < kSmallestSafe) misfits.push_back({&value, Misfit::Kind::vanishes});
    });
    if (has_run || graph.depth() < 2 || graph.owner()->op != Op::If) return;
    for_each_value(graph, [&](const Value& value) {
      if (value.dtype() == watched && value.producer() != nullptr) misfits.push_back({&value, Misfit::Kind::never_run});
    });
  });
  return misfits;
}

void merge_magnitudes(Magnitudes& all, const Magnitudes& more) {
  for (const auto& [label, magnitude] : more) {
    float& largest = all[label];
    largest = std::max(largest, magnitude);
  }
}

}  // namespace onnxsmith
