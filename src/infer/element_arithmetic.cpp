#include "infer/element_arithmetic.h"

#include <algorithm>
#include <bit>

namespace onnxsmith {
namespace {

constexpr std::int64_t kLargestDenominator = 1 << 12;

bool is_exact(const Fraction& x) { return std::has_single_bit(static_cast<std::uint64_t>(x.denominator)); }

Fraction lowest_terms(Fraction x) {
  while (x.denominator % 2 == 0 && exact_div(x.numerator, 2).is_known())
    x = {exact_div(x.numerator, 2), x.denominator / 2};
  if (const Dim whole = exact_div(x.numerator, x.denominator); whole.is_known()) return {whole};
  return x.denominator <= kLargestDenominator ? x : Fraction();
}

// Towards zero, as Div and Cast do.
Dim truncated_div(const Dim& a, const Dim& b) {
  if (provably_less(b, 0)) return truncated_div(a, b * -1) * -1;
  if (const Dim quotient = exact_div(a, b); quotient.is_known()) return quotient;
  if (provably_at_most(0, a)) return floor_div(a, b);
  return provably_at_most(a, 0) ? floor_div(a * -1, b) * -1 : Dim();
}

// With the sign of the divisor.
Dim floored_mod(const Dim& a, const Dim& b) {
  return provably_less(b, 0) ? floored_mod(a * -1, b * -1) * -1 : a - floor_div(a, b) * b;
}

Dim truth(bool provably_true, bool provably_false) { return provably_true ? Dim(1) : provably_false ? Dim(0) : Dim(); }

Dim is_less(const Dim& a, const Dim& b) { return truth(provably_less(a, b), provably_at_most(b, a)); }

Fraction divided(const Fraction& a, const Fraction& b) {
  const std::optional<std::int64_t> divisor = b.numerator.constant();
  if (!divisor || *divisor <= 0 || *divisor > kLargestDenominator) return {};
  return {a.numerator * b.denominator, a.denominator * *divisor};
}

Fraction combine(Op op, const Fraction& x, const Fraction& y) {
  if (op == Op::Mul) return {x.numerator * y.numerator, x.denominator * y.denominator};
  const std::int64_t common = std::max(x.denominator, y.denominator);
  const Dim a = x.numerator * (common / x.denominator);
  const Dim b = y.numerator * (common / y.denominator);
  switch (op) {
    case Op::Add: return {a + b, common};
    case Op::Sub: return {a - b, common};
    case Op::Min: return {min(a, b), common};
    case Op::Max: return {max(a, b), common};
    case Op::Equal: return {truth(a == b, provably_different(a, b))};
    case Op::Less: return {is_less(a, b)};
    case Op::Greater: return {is_less(b, a)};
    case Op::LessOrEqual: return {Dim(1) - is_less(b, a)};
    case Op::GreaterOrEqual: return {Dim(1) - is_less(a, b)};
    case Op::And: return {truth(a == 1 && b == 1, a == 0 || b == 0)};
    case Op::Or: return {truth(a == 1 || b == 1, a == 0 && b == 0)};
    case Op::Xor: return {(a - b) * (a - b)};
    default: return {};
  }
}

Fraction cast(const Fraction& x, DType to) {
  if (to == DType::boolean) return {truth(provably_different(x.numerator, 0), x.numerator == 0)};
  if (is_integer(to)) return {truncated_div(x.numerator, x.denominator)};
  return is_exact(x) ? x : Fraction();
}

Fraction compute_exactly(const Node& node, std::span<const Fraction> operands) {
  const Fraction& x = operands.front();
  const bool on_floats = is_float(node.output().dtype());
  const Dim& a = x.numerator;
  const Dim& b = operands.back().numerator;
  switch (node.op) {
    case Op::Neg: return {a * -1, x.denominator};
    case Op::Abs: return {max(a, a * -1), x.denominator};
    case Op::Relu: return {max(a, 0), x.denominator};
    case Op::Not: return {Dim(1) - a};
    case Op::Where: return a == 1 ? operands[1] : a == 0 ? operands[2] : Fraction();
    case Op::Div: return on_floats ? divided(x, operands[1]) : Fraction{truncated_div(a, b)};
    case Op::Mod:
      return {on_floats ? Dim() : node.integer("fmod", 0) != 0 ? a - truncated_div(a, b) * b : floored_mod(a, b)};
    case Op::Clip: {
      Fraction result = node.attributes.empty() ? x : Fraction();
      if (node.optional_input(1) != nullptr) result = combine(Op::Max, result, operands[1]);
      return node.optional_input(2) != nullptr ? combine(Op::Min, result, operands[2]) : result;
    }
    case Op::Min: return reduce_elements(Op::ReduceMin, operands);
    case Op::Max: return reduce_elements(Op::ReduceMax, operands);
    default: return operands.size() == 2 ? combine(node.op, x, operands[1]) : Fraction();
  }
}

}  // namespace

Fraction compute_element(const Node& node, std::span<const Fraction> operands) {
  const Fraction& x = operands.front();
  if (node.op == Op::Cast || node.op == Op::CastLike) return cast(x, node.output().dtype());
  if (node.op == Op::Floor) return {floor_div(x.numerator, x.denominator)};
  if (node.op == Op::Ceil) return {ceil_div(x.numerator, x.denominator)};
  if (!std::ranges::all_of(operands, is_exact)) return {};
  const Fraction result = compute_exactly(node, operands);
  return result.denominator == 1 ? result : lowest_terms(result);
}

Fraction reduce_elements(Op op, std::span<const Fraction> elements) {
  const Op step = op == Op::ReduceMin    ? Op::Min
                  : op == Op::ReduceMax  ? Op::Max
                  : op == Op::ReduceSum  ? Op::Add
                  : op == Op::ReduceProd ? Op::Mul
                                         : Op::Other;
  if (step == Op::Other || !std::ranges::all_of(elements, is_exact)) return {};
  Fraction result = elements.front();
  for (const Fraction& element : elements.subspan(1)) result = lowest_terms(combine(step, result, element));
  return result;
}

bool has_modest_numbers(const Dim& dim) {
  constexpr std::int64_t kModest = 1 << 20;
  if (dim.polynomial() == nullptr) return true;
  const std::int64_t at_one = dim.substituted([](const Symbol&) { return Dim(1); }).constant().value_or(kModest);
  return at_one > -kModest && at_one < kModest;
}

}  // namespace onnxsmith
