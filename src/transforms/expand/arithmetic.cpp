// Elementwise operators, and types that they took in late.

#include <cmath>

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

Expr is_nan(const Expr& x) { return call(Op::IsNaN, {x}); }

// Only a NaN differs from itself.
Exprs expand_is_nan(const Node& node) { return {!equal(node.input(0), node.input(0))}; }

Exprs expand_equal(const Node& node) {
  const Expr a = node.input(0);
  const Expr b = node.input(1);
  const DType dtype = node.input(0).dtype();
  if (is_integer(dtype) && dtype != DType::int64) return {equal(cast(a, DType::int64), cast(b, DType::int64))};
  if (!is_float(dtype)) return {};
  return {!one_of(one_of(less(a, b), less(b, a)), one_of(is_nan(a), is_nan(b)))};
}

// An int64 that orders as the integer does, and back. A uint64 is turned by half its range.
Expr ordered(const Expr& x, DType own, DType wanted) {
  if (own != DType::uint64 && wanted != DType::uint64) return cast(x, wanted);
  const Expr wide = cast(x, DType::int64);
  const Expr least = stored(Tensor::from_ints(DType::int64, {}, Ints{INT64_MIN}));
  const Expr is_high = less(wide, 0);
  return cast(where(is_high, where(is_high, wide, least) - least, where(is_high, 0, wide) + least), wanted);
}

Exprs expand_integer_bounds(const Node& node) {
  const DType dtype = node.input(0).dtype();
  if (!is_integer(dtype)) return {};
  const DType wide = dtype == DType::int32 ? dtype : DType::int64;
  Expr result = ordered(node.input(0), dtype, wide);
  if (node.op == Op::Relu) result = larger(result, 0);
  for (size_t slot = 1; slot < node.inputs().size(); ++slot) {
    if (node.optional_input(slot) == nullptr) continue;
    const Expr bound = ordered(node.input(slot), dtype, wide);
    result = node.op == Op::Max || (node.op == Op::Clip && slot == 1) ? larger(result, bound) : smaller(result, bound);
  }
  return {ordered(result, wide, dtype)};
}

// The Cast back wraps around as the narrow arithmetic did.
Exprs expand_narrow_arithmetic(const Node& node) {
  const DType dtype = node.input(0).dtype();
  if (!is_integer(dtype) || bit_width(dtype) > 16) return {};
  return {cast(call(node.op, {cast(node.input(0), DType::int64), cast(node.input(1), DType::int64)}), dtype)};
}

// Runtimes raise to a power in double where the two types differ.
Exprs expand_mixed_power(const Node& node) {
  const DType dtype = node.input(0).dtype();
  if (is_float(dtype) && node.input(1).dtype() == dtype) return {};
  // A double does not hold every power of a 64-bit integer.
  if (is_integer(dtype) && bit_width(dtype) == 64 && is_integer(node.input(1).dtype())) return {};
  return {cast(call(Op::Pow, {cast(node.input(0), DType::float64), cast(node.input(1), DType::float64)}), dtype)};
}

Exprs expand_round(const Node& node) {
  const Expr x = cast(node.input(0), wide_type_of(node.input(0)));
  const Expr below = call(Op::Floor, {x});
  const Expr rest = x - below;
  const Expr is_odd = less(0.5, below - call(Op::Floor, {below * 0.5}) * 2);
  const Expr goes_up = one_of(less(0.5, rest), both(!less(rest, 0.5), is_odd));
  // Going up from -1 must give -0, which a sum would not, and which the runtime's Where drops.
  return {cast(-(-below - cast(goes_up, wide_type_of(node.input(0)))), node.input(0).dtype())};
}

// Near 0, the rounding error of 1 + x, or of exp(x), is measured and divided out.
Exprs expand_near_one(const Node& node) {
  const Expr x = cast(node.input(0), wide_type_of(node.input(0)));
  const bool is_log = node.op == Op::Log1p;
  const Expr near_one = is_log ? x + 1 : call(Op::Exp, {x});
  const Expr plain = is_log ? call(Op::Log, {near_one}) : near_one - 1;
  const Expr kept_of_x = is_log ? near_one - 1 : call(Op::Log, {near_one});
  const Expr corrected = where(equal(near_one, 1), x, plain * (x / kept_of_x));
  return {cast(where(less(call(Op::Abs, {x}), 0.5), corrected, plain), node.input(0).dtype())};
}

Exprs expand_mod(const Node& node) {
  const DType dtype = node.input(0).dtype();
  const bool truncates = node.integer("fmod", 0) != 0;
  // A float quotient is rounded, so no arithmetic gives the exact remainder.
  if (is_float(dtype) && truncates) return {};
  const DType wide = is_float(dtype) ? wide_type_of(node.input(0)) : dtype == DType::uint64 ? dtype : DType::int64;
  const Expr a = cast(node.input(0), wide);
  const Expr b = cast(node.input(1), wide);
  const Expr rest = is_float(dtype) ? call(Op::Mod, {a, b}, {{"fmod", 1}}) : a - a / b * b;
  if (truncates || is_unsigned(dtype)) return {cast(rest, dtype)};
  const Expr is_opposite = one_of(both(less(rest, 0), less(0, b)), both(less(0, rest), less(b, 0)));
  return {cast(where(is_opposite, rest + b, rest), dtype)};
}

Expr powers_of_two(std::int64_t count) {
  Ints powers(count);
  for (std::int64_t bit = 0; bit < count; ++bit) powers[bit] = std::int64_t{1} << bit;
  return int_list(powers);
}

// The operands get a last axis with their bits.
Exprs expand_bitwise(const Node& node) {
  const DType dtype = node.input(0).dtype();
  if (node.op == Op::BitwiseNot) return {cast(-1 - cast(node.input(0), DType::int64), dtype)};
  const int width = bit_width(dtype);
  if (width > 32 || !node.input(0).rank() || !node.input(1).rank()) return {};
  const Expr powers = powers_of_two(width);
  const auto bits_of = [&](const Value& x) {
    const Expr unsigned_x = floor_mod(cast(x, DType::int64), std::ldexp(1, width));
    return floor_mod(unsqueeze(unsigned_x, {*x.rank()}) / powers, 2);
  };
  const Expr total = bits_of(node.input(0)) + bits_of(node.input(1));
  const Expr bits = node.op == Op::BitwiseAnd  ? total / 2
                    : node.op == Op::BitwiseOr ? (total + 1) / 2
                                               : floor_mod(total, 2);
  return {cast(reduce(Op::ReduceSum, bits * powers, {std::max(*node.input(0).rank(), *node.input(1).rank())}, false),
               dtype)};
}

// A shift by the width or more, or by a negative count, leaves only the sign.
Exprs expand_bit_shift(const Node& node) {
  const DType dtype = node.input(0).dtype();
  const int width = bit_width(dtype);
  const bool goes_left = node.text("direction", "") == "LEFT";
  const Expr count = cast(node.input(1), DType::int64);
  const Expr is_beyond = one_of(less(count, 0), less(width, count));
  if (width <= 32) {
    const Expr x = cast(node.input(0), DType::int64);
    const Expr power = gather(powers_of_two(width + 1), where(is_beyond, width, count));
    // Reducing first keeps the product within int64.
    return {cast(goes_left ? floor_mod(x, std::ldexp(1, width) / power) * power : (x - floor_mod(x, power)) / power,
                 dtype)};
  }
  if (dtype != DType::uint64) return {};
  // A uint64 holds no 2^64, so the shift is made in two halves.
  const Expr whole = where(is_beyond, width, count);
  Expr x = node.input(0);
  for (const Expr& half : {whole / 2, whole - whole / 2}) {
    const Expr power = cast(gather(powers_of_two(33), half), dtype);
    x = goes_left ? x * power : x / power;
  }
  return {x};
}

Exprs expand_range(const Node& node) {
  const DType dtype = node.input(0).dtype();
  const DType wide = is_float(dtype) ? DType::float64 : DType::int64;
  const Expr start = cast(node.input(0), wide);
  const Expr step = cast(node.input(2), wide);
  // The runtime subtracts in the operands' own type.
  const DType own = is_float(dtype) ? wide_type_of(node.input(0)) : wide;
  const Expr span = cast(cast(node.input(1), own) - cast(node.input(0), own), wide);
  // Opposite signs give no positive count, however the quotient is rounded.
  const Expr count = is_float(dtype) ? cast(call(Op::Ceil, {span / step}), DType::int64)
                                     : (span + step - where(less(step, 0), -1, scalar(wide, 1))) / step;
  return {cast(start + cast(count_up(reshape(larger(count, 0), {1})), wide) * step, dtype)};
}

}  // namespace

Expansions arithmetic_expansions() {
  return {
      {"IsNaN", expand_is_nan},
      {"Equal", expand_equal},
      {"Clip Max Min Relu", expand_integer_bounds},
      {"Add Div Mul Sub", expand_narrow_arithmetic},
      {"Pow", expand_mixed_power, Fidelity::rounding},
      {"Round", expand_round},
      {"Expm1 Log1p", expand_near_one, Fidelity::rounding},
      {"Mod", expand_mod},
      {"BitwiseAnd BitwiseNot BitwiseOr BitwiseXor", expand_bitwise},
      {"BitShift", expand_bit_shift},
      {"Range", expand_range, Fidelity::rounding},
  };
}

}  // namespace onnxsmith
