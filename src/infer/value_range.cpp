#include "infer/value_range.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "ops/constant.h"
#include "ops/operands.h"
#include "ops/traits.h"
#include "ops/window.h"

namespace onnxsmith {
namespace {

constexpr double kLargestDim = 0x1p31 - 1;
constexpr std::uint64_t kLargestReadConstant = 1 << 18;
constexpr ValueRange kZero{0, 0, true};

ValueRange hull(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_whole && b.is_whole};
}

ValueRange sum(const ValueRange& a, const ValueRange& b) {
  return {a.low + b.low, a.high + b.high, a.is_whole && b.is_whole};
}

ValueRange negated(const ValueRange& a) { return {-a.high, -a.low, a.is_whole}; }

ValueRange times(const ValueRange& a, const ValueRange& b) {
  if (!a.is_bounded() || !b.is_bounded()) return {};
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high, a.is_whole && b.is_whole};
}

ValueRange greater_of(const ValueRange& a, const ValueRange& b) {
  return {std::max(a.low, b.low), std::max(a.high, b.high), a.is_whole && b.is_whole};
}

ValueRange lesser_of(const ValueRange& a, const ValueRange& b) { return negated(greater_of(negated(a), negated(b))); }

ValueRange single(double number) {
  return std::isfinite(number) ? ValueRange{number, number, number == std::trunc(number)} : ValueRange();
}

ValueRange of_dim(const Dim& dim) {
  const Bounds bounds = dim.bounds();
  if (dim.constant()) return single(static_cast<double>(*dim.constant()));
  return {std::max<double>(0, static_cast<double>(bounds.low)), std::min(kLargestDim, static_cast<double>(bounds.high)),
          true};
}

ValueRange of_tensor(const Tensor& tensor) {
  if (!is_arithmetic(tensor.dtype()) || tensor.count() > kLargestReadConstant) return {};
  std::optional<ValueRange> range;
  for (const double number : tensor.doubles()) range = range ? hull(*range, single(number)) : single(number);
  return range.value_or(kZero);
}

ValueRange of_axis(const Value& value, std::optional<std::int64_t> axis) {
  axis = axis ? normal_axis(*axis, value.rank()) : axis;
  return of_dim(axis ? (*value.shape())[*axis] : Dim());
}

ValueRange largest_axis(const Value& value) {
  ValueRange range = value.shape() != nullptr ? kZero : of_dim({});
  for (const Dim& dim : value.type.shape.value_or(Shape())) range = hull(range, of_dim(dim));
  return range;
}

ValueRange indices_below(const ValueRange& size) { return {0, std::max(0.0, size.high - 1), true}; }

// Of any partial sum of up to `count` terms.
ValueRange sum_of_terms(const ValueRange& term, const ValueRange& count) { return times(term, hull(kZero, count)); }

ValueRange reduced_count(const Node& node) {
  const std::optional<Ints> axes = reduced_axes(node);
  ValueRange count = axes ? single(1) : ValueRange();
  for (const std::int64_t axis : axes.value_or(Ints())) count = times(count, of_axis(node.input(0), axis));
  return count;
}

ValueRange of_convolution(const Node& node, const ValueRange& x) {
  const Tensor* weight = node.input(1).constant();
  const ValueRange bias = node.optional_input(2) != nullptr ? hull(kZero, *node.input(2).range) : kZero;
  if (weight == nullptr || !node.input(1).range->is_bounded() || weight->rank() < 3 || weight->count() == 0) return {};
  // Each output channel of a Conv sums over one row of the weight. For a ConvTranspose, all rows together bound it.
  const std::vector<double> numbers = weight->doubles();
  const size_t row = node.op == Op::Conv ? numbers.size() / weight->shape()[0] : numbers.size();
  ValueRange range = kZero;
  for (size_t first = 0; first < numbers.size(); first += row) {
    ValueRange total = kZero;
    for (size_t i = first; i < first + row; ++i) total = sum(total, times(hull(x, kZero), single(numbers[i])));
    range = hull(range, total);
  }
  return sum(range, bias);
}

ValueRange of_quotient(const ValueRange& x, const ValueRange& divisor, bool truncates) {
  if (divisor.low <= 0 && divisor.high >= 0) return {};
  const auto [low, high] =
      std::minmax({x.low / divisor.low, x.low / divisor.high, x.high / divisor.low, x.high / divisor.high});
  return truncates ? ValueRange{std::trunc(low), std::trunc(high), true} : ValueRange{low, high, false};
}

// The nodes whose result does not depend on the numbers that they read.
std::optional<ValueRange> of_positions(const Node& node, size_t output) {
  switch (node.op) {
    case Op::Shape: return largest_axis(node.input(0));
    case Op::NonZero: return indices_below(largest_axis(node.input(0)));
    case Op::ArgMax:
    case Op::ArgMin: return indices_below(of_axis(node.input(0), node.integer("axis", 0)));
    case Op::TopK:
      return output == 1 ? std::optional(indices_below(of_axis(node.input(0), node.integer("axis", -1))))
                         : std::nullopt;
    case Op::EyeLike: return ValueRange{0, 1, true};
    case Op::ConstantOfShape: return of_tensor(fill_of(node));
    default: return std::nullopt;
  }
}

// In real arithmetic. An unbounded operand may be NaN, and then so may the result.
ValueRange of_result(const Node& node, size_t output) {
  if (const std::optional<ValueRange> range = of_positions(node, output)) return *range;
  if (node.optional_input(0) == nullptr) return {};
  const auto in = [&](size_t slot, const ValueRange& otherwise = {}) {
    return node.optional_input(slot) != nullptr ? *node.input(slot).range : otherwise;
  };
  const auto combined = [&](ValueRange (*combine)(const ValueRange&, const ValueRange&), size_t first = 0) {
    ValueRange range = in(first);
    for (size_t slot = first + 1; slot < node.inputs().size(); ++slot)
      range = in(slot).is_bounded() && range.is_bounded() ? combine(range, in(slot)) : ValueRange();
    return range;
  };
  if (node.op == Op::Where) return combined(hull, 1);
  if (node.op == Op::OneHot) return in(2);

  const ValueRange x = in(0);
  if (!x.is_bounded() || (output > 0 && node.op != Op::Split)) return {};
  if (only_picks(node)) return x;
  switch (node.op) {
    case Op::TopK:
    case Op::GlobalMaxPool: return x;
    // With a dilation, or with rounding up, a window can lie wholly in the padding.
    case Op::MaxPool:
      return window_of(node) && !window_of(node)->rounds_up && std::ranges::max(window_of(node)->dilations) == 1
                 ? x
                 : ValueRange();
    case Op::ReduceMax:
    case Op::ReduceMin: return reduced_count(node).low >= 1 ? x : ValueRange();
    case Op::Trilu: return hull(x, kZero);
    case Op::Pad: return hull(x, in(2, single(node.real("value", 0))));
    case Op::Concat: return combined(hull);
    case Op::ScatterND:
    case Op::ScatterElements: return node.text("reduction", "none") == "none" ? hull(x, in(2)) : ValueRange();
    case Op::Range: {
      const ValueRange ends = hull(x, in(1));
      return {ends.low, ends.high, ends.is_whole && in(2).is_whole};
    }
    case Op::Max: return combined(greater_of);
    case Op::Min: return combined(lesser_of);
    case Op::Relu: return greater_of(x, kZero);
    case Op::Clip: {
      const std::optional<ClipBounds> bounds = clip_bounds(node);
      return bounds ? lesser_of(greater_of(x, single(std::max(bounds->low, x.low))),
                                single(std::min(bounds->high, std::max(bounds->low, x.high))))
                    : ValueRange();
    }
    case Op::Add: return combined(sum);
    case Op::Sum:
      return combined([](const ValueRange& a, const ValueRange& b) { return sum(hull(a, kZero), hull(b, kZero)); });
    case Op::Sub: return sum(x, negated(in(1)));
    case Op::Mul: return combined(times);
    case Op::Div: return in(1).is_bounded() ? of_quotient(x, in(1), is_integer(node.output().dtype())) : ValueRange();
    case Op::Mod:
      return x.low >= 0 && in(1).low > 0 && in(1).is_whole && x.is_whole ? indices_below(in(1)) : ValueRange();
    case Op::Neg: return negated(x);
    case Op::Abs: return greater_of(greater_of(x, negated(x)), kZero);
    case Op::Sign: return {x.low < 0 ? -1.0 : 0.0, x.high > 0 ? 1.0 : 0.0, true};
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return {std::floor(x.low), std::ceil(x.high), true};
    case Op::Sigmoid: return {0, 1, false};
    case Op::Cast:
      if (node.output().dtype() == DType::boolean) return {};
      return is_integer(node.output().dtype()) ? ValueRange{std::trunc(x.low), std::trunc(x.high), true} : x;
    case Op::ReduceSum: return sum_of_terms(x, reduced_count(node));
    case Op::CumSum: {
      const Ints axis = ints_in(&node.input(1)).value_or(Ints());
      return sum_of_terms(x, axis.size() == 1 ? of_axis(node.input(0), axis.front()) : largest_axis(node.input(0)));
    }
    case Op::MatMul: return sum_of_terms(times(x, in(1)), of_axis(node.input(0), -1));
    case Op::Conv:
    case Op::ConvTranspose: return of_convolution(node, x);
    default: return {};
  }
}

// What is left of a range in real arithmetic once the type has wrapped or rounded it.
ValueRange stored_in(DType dtype, const ValueRange& range) {
  if (!is_arithmetic(dtype)) return {};
  if (fits(range, dtype)) return range;
  if (!is_float(dtype))
    return bit_width(dtype) < 64 ? whole_numbers_of(dtype) : ValueRange{is_unsigned(dtype) ? 0 : -0x1p63, 0x1p64, true};
  // Far more than the rounding of any sum that has a bound worth knowing. Signs are kept.
  constexpr double kSlack = 1.0 / 16;
  const double slack = kSlack * std::max(std::abs(range.low), std::abs(range.high));
  const ValueRange loose{range.low >= 0 ? 0 : range.low - slack, range.high <= 0 ? 0 : range.high + slack, false};
  return std::isfinite(rounded_to(dtype, loose.low)) && std::isfinite(rounded_to(dtype, loose.high)) ? loose
                                                                                                     : ValueRange();
}

ValueRange compute(const Value& value) {
  if (const Tensor* tensor = value.constant()) {
    const ValueRange range = of_tensor(*tensor);
    return is_float(tensor->dtype()) ? range : stored_in(tensor->dtype(), range);
  }
  const Node* node = value.producer();
  if (node == nullptr || node->op == Op::Other) return stored_in(value.dtype(), {});
  const ValueRange range = of_result(*node, std::ranges::find(node->outputs(), &value) - node->outputs().begin());
  return stored_in(value.dtype(), range.is_bounded() ? range : ValueRange());
}

}  // namespace

ValueRange whole_numbers_of(DType dtype) {
  const double limit = std::ldexp(1, std::min(significant_bits(dtype), significant_bits(DType::float64)));
  if (is_float(dtype)) return {-limit, limit, true};
  return {dtype == DType::boolean || is_unsigned(dtype) ? 0 : -limit, limit - 1, true};
}

bool fits(const ValueRange& range, DType dtype) {
  if (!is_arithmetic(dtype) || !range.is_whole) return false;
  const ValueRange room = whole_numbers_of(dtype);
  return range.low >= room.low && range.high <= room.high;
}

const ValueRange& range_of(const Value& value) {
  for (std::vector<const Value*> pending{&value}; !pending.empty();) {
    const Value& next = *pending.back();
    const size_t waiting = pending.size();
    if (!next.range && next.producer() != nullptr) {
      for (const Value* input : next.producer()->inputs()) {
        if (input != nullptr && !input->range) pending.push_back(input);
      }
    }
    if (pending.size() > waiting) continue;
    if (!next.range) next.range = compute(next);
    pending.pop_back();
  }
  return *value.range;
}

}  // namespace onnxsmith
