#include "verify/samples/workload.h"

#include <algorithm>

#include "analysis/cost.h"

namespace onnxsmith {
namespace {

// What these cost beside a multiply-add.
constexpr double kPerRun = 2e7;
constexpr double kPerNode = 1e5;
constexpr double kPerElement = 20;
constexpr double kPerElementSent = 400;

class Estimate {
 public:
  Estimate(const Graph& graph, const InputShapes& shapes) {
    for (const Value* input : graph.inputs()) {
      const auto given = shapes.find(input->name());
      if (given == shapes.end()) continue;
      const double elements = static_cast<double>(element_count(given->second).value_or(0));
      total.work += kPerElementSent * elements;
      total.largest_elements = std::max(total.largest_elements, elements);
      largest_input_ = std::max(largest_input_, elements);
      if (input->rank() != std::ssize(given->second)) continue;
      for (size_t axis = 0; axis < given->second.size(); ++axis) {
        const Symbol* symbol = resolved((*input->shape())[axis]).symbol();
        if (symbol == nullptr) continue;
        sizes_[symbol->id] = given->second[axis];
        longest_ = std::max(longest_, given->second[axis]);
      }
    }
    total.work += kPerRun;
    add(graph, 1);
    for (const Value* output : graph.outputs()) total.work += kPerElementSent * elements_of(*output);
  }

  Workload total;

 private:
  // A size that inference has lost track of counts as the longest dim of the inputs.
  double size_of(const Dim& dim) const {
    const Dim size = resolved(dim).substituted([&](const Symbol& symbol) {
      const auto known = sizes_.find(symbol.id);
      return Dim(known != sizes_.end() ? known->second : longest_);
    });
    return static_cast<double>(std::max<std::int64_t>(size.constant().value_or(longest_), 0));
  }

  double elements_of(const Value& value) const {
    if (value.shape() == nullptr) return largest_input_;
    const auto is_lost = [&](const Symbol& symbol) { return !sizes_.contains(symbol.id); };
    double known_part = 1;
    double lost_part = 1;
    int lost = 0;
    for (const Dim& dim : *value.shape()) {
      if (dim.is_known() && !resolved(dim).any_symbol(is_lost)) {
        known_part *= size_of(dim);
      } else if (++lost <= 2) {
        lost_part *= size_of(dim);
      }
    }
    // Only attention has more positions than the inputs have elements.
    const bool may_be_scores = value.producer_if(Op::Softmax) != nullptr || value.producer_if(Op::MatMul) != nullptr;
    return known_part * (may_be_scores ? lost_part : std::min(lost_part, largest_input_));
  }

  void add(const Graph& graph, double repeats) {
    for (const Node& node : graph.nodes()) {
      double elements = 0;
      for (const Value* output : node.outputs()) {
        if (output != nullptr && !output->stored) elements = std::max(elements, elements_of(*output));
      }
      const Dim products = multiply_adds(node);
      const bool is_counted = products.is_known() && !resolved(products).any_symbol([&](const Symbol& symbol) {
        return !sizes_.contains(symbol.id);
      });
      const double work = is_counted ? size_of(products) : weight_elements(node) * static_cast<double>(longest_);
      total.work += repeats * (kPerNode + kPerElement * elements + work);
      total.largest_elements = std::max(total.largest_elements, elements);
      // A fused attention holds the scores of every pair of positions.
      if (node.op_type.ends_with("Attention")) total.work += repeats * elements * static_cast<double>(longest_) * 4;
      for (const Graph* body : node.subgraphs())
        add(*body, node.op == Op::If ? repeats : repeats * static_cast<double>(longest_));
    }
  }

  std::map<std::uint32_t, std::int64_t> sizes_;  // by symbol
  std::int64_t longest_ = 1;
  double largest_input_ = 1;
};

}  // namespace

Workload workload_of(const Graph& graph, const InputShapes& shapes) { return Estimate(graph, shapes).total; }

double work_of(const Graph& graph, const Sample& sample) {
  InputShapes shapes;
  for (const auto& [name, data] : sample.feeds) shapes[name] = data.tensor.shape();
  return sample.steps * workload_of(graph, shapes).work;
}

}  // namespace onnxsmith
