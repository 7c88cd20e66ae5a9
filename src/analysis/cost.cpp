#include "analysis/cost.h"

#include <algorithm>

#include "ops/einsum.h"
#include "ops/operands.h"

namespace onnxsmith {
namespace {

Dim elements_of(const Value& value, size_t first_axis = 0) {
  return value.shape() != nullptr && value.shape()->size() >= first_axis
             ? product(std::span(*value.shape()).subspan(first_axis))
             : Dim();
}

Dim size_of(const Value& value, std::int64_t axis) {
  const std::optional<std::int64_t> place = normal_axis(axis, value.rank());
  return place ? (*value.shape())[*place] : Dim();
}

// The result's elements, times the size of each label that is summed over.
Dim einsum_multiply_adds(const Node& node) {
  const Equation equation = equation_of(node);
  const std::vector<std::string>& terms = equation.operands;
  if (terms.size() < 2 || terms.size() != node.inputs().size()) return 0;
  Dim count = elements_of(node.output());
  std::string seen = "." + equation.result;
  for (size_t slot = 0; slot < terms.size(); ++slot) {
    const std::string_view term = terms[slot];
    for (size_t i = 0; i < term.size(); ++i) {
      if (seen.find(term[i]) != std::string::npos) continue;
      seen += term[i];
      count =
          count * size_of(node.input(slot), static_cast<std::int64_t>(i) - (term.find('.') < i ? std::ssize(term) : 0));
    }
  }
  return count;
}

}  // namespace

Dim multiply_adds(const Node& node) {
  switch (node.op) {
    case Op::MatMulInteger:
    case Op::QLinearMatMul:
    case Op::MatMul: return elements_of(node.output()) * size_of(node.input(0), -1);
    case Op::Gemm: return elements_of(node.output()) * size_of(node.input(0), node.integer("transA", 0) != 0 ? 0 : 1);
    case Op::Einsum: return einsum_multiply_adds(node);
    case Op::Attention: {
      // Scores, and then their product with the values.
      const Dim past = node.optional_input(4) != nullptr ? size_of(node.input(4), -2) : 0;
      return (elements_of(node.input(0)) + elements_of(node.output())) * (size_of(node.input(1), -2) + past);
    }
    case Op::QLinearConv: return elements_of(node.output()) * elements_of(node.input(3), 1);
    case Op::ConvInteger:
    case Op::DeformConv:
    case Op::Conv: return elements_of(node.output()) * elements_of(node.input(1), 1);
    case Op::ConvTranspose: return elements_of(node.input(0)) * elements_of(node.input(1), 1);
    case Op::LSTM:
    case Op::GRU:
    case Op::RNN:
      return size_of(node.input(0), 0) * size_of(node.input(0), 1) *
             (elements_of(node.input(1)) + elements_of(node.input(2)));
    default: return 0;
  }
}

double nominal_multiply_adds(const Node& node) {
  constexpr std::int64_t kNominalSize = 128;
  const std::optional<std::int64_t> count =
      multiply_adds(node)
          .substituted([](const Symbol& symbol) { return Dim(std::max(symbol.at_least, std::int64_t{kNominalSize})); })
          .constant();
  return count >= 0 ? static_cast<double>(*count) : weight_elements(node);
}

double weight_elements(const Node& node) {
  double count = 0;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && input->stored && is_float(input->dtype()))
      count += static_cast<double>(input->stored->tensor.count());
  }
  return count;
}

}  // namespace onnxsmith
