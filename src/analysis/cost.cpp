#include "analysis/cost.h"

#include <algorithm>

namespace onnxsmith {
namespace {

Dim elements_of(const Value& value, size_t first_axis = 0) {
  return value.shape() != nullptr && value.shape()->size() >= first_axis
             ? product(std::span(*value.shape()).subspan(first_axis))
             : Dim();
}

Dim size_of(const Value& value, std::int64_t axis) {
  const std::int64_t rank = value.rank().value_or(0);
  return axis >= -rank && axis < rank ? (*value.shape())[axis < 0 ? axis + rank : axis] : Dim();
}

}  // namespace

Dim multiply_adds(const Node& node) {
  switch (node.op) {
    case Op::MatMul: return elements_of(node.output()) * size_of(node.input(0), -1);
    case Op::Gemm: return elements_of(node.output()) * size_of(node.input(0), node.integer("transA", 0) != 0 ? 0 : 1);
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
