#include "rewrite/match.h"

#include <algorithm>
#include <cmath>

#include "infer/value_range.h"
#include "ops/operands.h"

namespace onnxsmith {
namespace {

constexpr int kDeepestProduct = 3;

void collect_factors(const Value& value, Pattern& pattern, Product& product, int depth) {
  const Node* node = value.producer();
  const bool may_open = node != nullptr && depth <= kDeepestProduct && (depth == 0 || value.has_one_use());
  if (const std::optional<double> number = scalar_in(&value)) {
    product.coefficient *= *number;
  } else if (may_open && pattern.take(&value, Op::Mul) != nullptr) {
    for (const Value* input : node->inputs()) collect_factors(*input, pattern, product, depth + 1);
  } else if (may_open && node->op == Op::Div && scalar_in(&node->input(1))) {
    pattern.take(&value, Op::Div);
    product.coefficient /= *scalar_in(&node->input(1));
    collect_factors(node->input(0), pattern, product, depth + 1);
  } else {
    product.factors.push_back(&value);
  }
}

}  // namespace

const Node* sole_producer(const Value& value) { return value.sole_reader() != nullptr ? value.producer() : nullptr; }

const Node* sole_producer(const Value& value, Op op) {
  return value.sole_reader() != nullptr ? value.producer_if(op) : nullptr;
}

const Value* other_operand(const Node& node, const Value& operand) {
  return &node.input(0) == &operand ? &node.input(1) : &node.input(1) == &operand ? &node.input(0) : nullptr;
}

std::optional<ConstantOperand> constant_operand(const Node& node) {
  if (node.inputs().size() != 2) return std::nullopt;
  if (node.input(1).constant() != nullptr) return ConstantOperand{node.input(0), node.input(1)};
  const bool commutes = node.op == Op::Add || node.op == Op::Mul || node.op == Op::And || node.op == Op::Or ||
                        node.op == Op::Min || node.op == Op::Max;
  if (commutes && node.input(0).constant() != nullptr) return ConstantOperand{node.input(1), node.input(0)};
  return std::nullopt;
}

bool is_filled_with(const Value& value, double number) {
  constexpr std::uint64_t kLargestRead = 1 << 20;
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || !is_arithmetic(tensor->dtype()) || tensor->count() == 0 || tensor->count() > kLargestRead)
    return false;
  std::string scratch;
  if (decode_doubles(tensor->dtype(), tensor->view(0, byte_width(tensor->dtype()), scratch)).front() != number)
    return false;
  return static_cast<std::uint64_t>(std::ranges::count(tensor->doubles(), number)) == tensor->count();
}

bool is_mask(const Value& value) { return fits(range_of(value), DType::boolean); }

bool is_near(double found, double wanted, DType dtype) {
  const double precision = dtype == DType::float16    ? 0x1p-10
                           : dtype == DType::bfloat16 ? 0x1p-7
                           : dtype == DType::float32  ? 0x1p-21
                                                      : 0x1p-50;
  return std::abs(found - wanted) <= precision * std::abs(wanted);
}

bool stay_finite(const std::vector<double>& numbers, DType dtype) {
  return std::ranges::all_of(numbers, [&](double number) { return std::isfinite(rounded_to(dtype, number)); });
}

bool provably_same_shape(const Value& a, const Value& b) {
  return a.shape() != nullptr && b.shape() != nullptr && *a.shape() == *b.shape();
}

bool broadcasts_into(const Value& small, const Value& large) {
  if (small.rank() == 0) return true;
  if (small.shape() == nullptr || large.shape() == nullptr || small.rank() > large.rank()) return false;
  return std::equal(small.shape()->rbegin(), small.shape()->rend(), large.shape()->rbegin(),
                    [](const Dim& a, const Dim& b) { return a == 1 || a == b; });
}

const Node* Pattern::take(const Value* value, Op op) {
  const Node* node = value != nullptr ? value->producer_if(op) : nullptr;
  if (node != nullptr && std::ranges::find(nodes_, node) == nodes_.end()) nodes_.push_back(node);
  return node;
}

bool Pattern::is_self_contained() const {
  return std::all_of(nodes_.begin() + 1, nodes_.end(), [&](const Node* node) {
    return std::ranges::all_of(node->output().uses(),
                               [&](const Use& use) { return std::ranges::find(nodes_, use.node) != nodes_.end(); });
  });
}

bool Pattern::has_only_scalar_constants() const {
  return std::ranges::all_of(nodes_, [](const Node* node) {
    return std::ranges::none_of(node->inputs(), [](const Value* input) {
      return input != nullptr && input->constant() != nullptr && input->rank() > 0;
    });
  });
}

Product as_product(const Value& value, Pattern& pattern) {
  Product product;
  collect_factors(value, pattern, product, 0);
  return product;
}

}  // namespace onnxsmith
