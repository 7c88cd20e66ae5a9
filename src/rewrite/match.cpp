#include "rewrite/match.h"

#include <algorithm>
#include <cmath>

#include "infer/value_range.h"
#include "ops/operands.h"
#include "ops/traits.h"

namespace onnxsmith {

const Node* sole_producer(const Value& value) { return value.sole_reader() != nullptr ? value.producer() : nullptr; }

const Node* sole_producer(const Value& value, Op op) {
  return value.sole_reader() != nullptr ? value.producer_if(op) : nullptr;
}

std::optional<ConstantOperand> constant_operand(const Node& node) {
  if (node.inputs().size() != 2) return std::nullopt;
  if (node.input(1).constant() != nullptr) return ConstantOperand{node.input(0), node.input(1)};
  if (is_commutative(node) && node.input(0).constant() != nullptr) return ConstantOperand{node.input(1), node.input(0)};
  return std::nullopt;
}

bool is_filled_with(const Value& value, double number) {
  constexpr std::uint64_t kLargestRead = 1 << 20;
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || !is_arithmetic(tensor->dtype()) || tensor->count() == 0 || tensor->count() > kLargestRead)
    return false;
  std::string scratch;
  constexpr std::uint64_t kPiece = 1 << 9;
  for (std::uint64_t offset = 0; offset < tensor->byte_size(); offset += kPiece) {
    const std::string_view piece = tensor->view(offset, std::min(kPiece, tensor->byte_size() - offset), scratch);
    if (std::ranges::any_of(decode_doubles(tensor->dtype(), piece), [&](double each) { return each != number; }))
      return false;
  }
  return true;
}

bool is_mask(const Value& value) { return fits(range_of(value), DType::boolean); }

bool is_near(double found, double wanted, DType dtype) {
  double precision = 0x1p-50;
  if (dtype == DType::float32) precision = 0x1p-21;
  if (dtype == DType::float16) precision = 0x1p-10;
  if (dtype == DType::bfloat16) precision = 0x1p-7;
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

}  // namespace onnxsmith
