#include "analysis/cost.h"

#include <algorithm>

#include "infer/runtime_shapes.h"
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

// Unknown for attention, whose work depends on the data of its caches.
Dim runtime_multiply_adds(const Node& node) {
  const std::string& type = node.op_type;
  if (!is_inferred(node) || type.ends_with("Attention") || node.optional_output(0) == nullptr) return {};
  if (!is_runtime_layer(node)) return 0;
  if (type == "FusedConv") return elements_of(node.output()) * elements_of(node.input(1), 1);
  const std::int64_t rank = node.input(0).rank().value_or(0);
  return elements_of(node.output()) *
         (rank > 0 ? size_of(node.input(0), fused_operand_order(node, 0, rank).back()) : Dim());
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

std::optional<std::int64_t> nominal_count(const Dim& count) {
  constexpr std::int64_t kNominalSize = 128;
  return count
      .substituted([](const Symbol& symbol) { return Dim(std::max(symbol.at_least, std::int64_t{kNominalSize})); })
      .constant();
}

}  // namespace

Dim multiply_adds(const Node& node) {
  if (is_runtime_operator(node)) return runtime_multiply_adds(node);
  switch (node.op) {
    case Op::MatMulInteger:
    case Op::QLinearMatMul:
    case Op::MatMul: return elements_of(node.output()) * size_of(node.input(0), -1);
    case Op::Gemm: return elements_of(node.output()) * size_of(node.input(1), node.integer("transB", 0) != 0 ? 1 : 0);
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
  const std::optional<std::int64_t> count = nominal_count(multiply_adds(node));
  return count >= 0 ? static_cast<double>(*count) : weight_elements(node);
}

std::int64_t nominal_terms(const Node& node) {
  if (node.op == Op::Conv) return nominal_count(elements_of(node.input(1), 1)).value_or(1);
  if (node.op == Op::MatMul && node.input(1).rank() >= 2) return nominal_count(size_of(node.input(1), -2)).value_or(1);
  const std::int64_t products = nominal_count(multiply_adds(node)).value_or(0);
  const std::int64_t results = nominal_count(elements_of(node.output())).value_or(0);
  return results > 0 ? std::max<std::int64_t>(products / results, 1) : 1;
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
