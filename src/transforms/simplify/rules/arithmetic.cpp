// Chains of elementwise arithmetic.

#include <algorithm>
#include <cmath>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// f(f(x)) -> f(x) for Abs, Ceil, Floor, Round and Sign, and -> x for Neg and Not.
Outcome merge_repeated_function(const Node& node, Rewriter& rw) {
  const Node* inner = node.input(0).producer_if(node.op);
  if (inner == nullptr) return Outcome::no_match;
  return rw.replace(node, node.op == Op::Neg || node.op == Op::Not ? inner->input(0) : inner->output());
}

struct Scaling {
  const Value* x;
  double factor;
  size_t rank;
};

std::optional<Scaling> scaling_of(const Node* node) {
  const auto operands =
      node != nullptr && (node->op == Op::Mul || node->op == Op::Div) ? constant_operand(*node) : std::nullopt;
  const std::optional<double> number =
      operands && is_float(operands->constant.dtype()) ? scalar_in(&operands->constant) : std::nullopt;
  if (!number) return std::nullopt;
  return Scaling{&operands->variable, node->op == Op::Mul ? *number : 1 / *number,
                 operands->constant.constant()->rank()};
}

// Far enough from overflow and underflow to keep its digits, and to keep those of ordinary data.
bool is_ordinary(double factor, DType dtype) {
  const double limit = dtype == DType::float16 ? 0x1p14 : 0x1p60;
  return std::abs(factor) <= limit && std::abs(factor) >= 1 / limit;
}

const Value& emit_scaled(Rewriter& rw, const Value& x, double factor, size_t rank) {
  return rw.emit(Op::Mul, {&x, &rw.constant(Tensor::from_doubles(x.dtype(), Ints(rank, 1), {&factor, 1}), "scale")});
}

// (x * a) * b -> x * (a * b), for single numbers; either may be a division.
Outcome merge_scalings(const Node& node, Rewriter& rw) {
  const std::optional<Scaling> outer = scaling_of(&node);
  const std::optional<Scaling> inner = outer ? scaling_of(sole_producer(*outer->x)) : std::nullopt;
  if (!inner || !is_float(inner->x->dtype())) return Outcome::no_match;
  const DType dtype = inner->x->dtype();
  const double factor = inner->factor * outer->factor;
  if (!is_ordinary(factor, dtype) || !is_ordinary(inner->factor, dtype))
    return rw.decline("a factor is near the ends of the type's range");
  return rw.replace(node, emit_scaled(rw, *inner->x, factor, std::max(inner->rank, outer->rank)));
}

// MatMul(a * c, b * d) -> MatMul(a * (c * d), b), as exported attention has it. The product stays as small as before.
Outcome merge_matmul_scalings(const Node& node, Rewriter& rw) {
  const std::optional<Scaling> a = scaling_of(sole_producer(node.input(0)));
  const std::optional<Scaling> b = scaling_of(sole_producer(node.input(1)));
  if (!a || !b || !is_float(a->x->dtype()) || a->x->rank() != node.input(0).rank() || !b->x->rank() ||
      b->x->rank() != node.input(1).rank())
    return Outcome::no_match;
  // A larger factor could make a * (c * d) overflow where neither half did.
  if (!is_ordinary(a->factor * b->factor, a->x->dtype()) || std::abs(b->factor) > 1)
    return rw.decline("a factor is near the ends of the type's range");
  return rw.replace(node, rw.emit(Op::MatMul, {&emit_scaled(rw, *a->x, a->factor * b->factor, 0), b->x}));
}

// (1 / a) * b -> b / a, for floats.
Outcome divide_by_reciprocal(const Node& node, Rewriter& rw) {
  for (size_t slot = 0; slot < 2 && is_float(node.output().dtype()); ++slot) {
    const Value& factor = node.input(slot);
    const Node* quotient = sole_producer(factor, Op::Div);
    const bool is_one_over = quotient != nullptr && scalar_in(&quotient->input(0)) == 1 &&
                             broadcasts_into(quotient->input(0), quotient->input(1));
    const Node* inverse = is_one_over ? quotient : sole_producer(factor, Op::Reciprocal);
    if (inverse != nullptr)
      return rw.replace(node, rw.emit(Op::Div, {&node.input(1 - slot), inverse->inputs().back()}));
  }
  return Outcome::no_match;
}

// a + Neg(b) -> a - b, and a - Neg(b) -> a + b.
Outcome absorb_negation(const Node& node, Rewriter& rw) {
  for (size_t slot = node.op == Op::Add ? 0 : 1; slot < 2; ++slot) {
    if (const Node* negation = sole_producer(node.input(slot), Op::Neg)) {
      return rw.replace(node,
                        rw.emit(node.op == Op::Add ? Op::Sub : Op::Add, {&node.input(1 - slot), &negation->input(0)}));
    }
  }
  return Outcome::no_match;
}

struct Limiter {
  const Value* x;
  ClipBounds bounds;
};

// A Clip, a Relu, or a Min or Max with one number that does not raise the rank.
std::optional<Limiter> limiter_of(const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (const std::optional<ClipBounds> bounds = clip_bounds(*node)) return Limiter{&node->input(0), *bounds};
  const auto operands = node->op == Op::Min || node->op == Op::Max ? constant_operand(*node) : std::nullopt;
  const std::optional<double> bound = operands && broadcasts_into(operands->constant, operands->variable)
                                          ? scalar_in(&operands->constant)
                                          : std::nullopt;
  if (!bound || !std::isfinite(*bound)) return std::nullopt;
  return Limiter{&operands->variable,
                 node->op == Op::Min ? ClipBounds{-INFINITY, *bound} : ClipBounds{*bound, INFINITY}};
}

// The new bounds are the inner ones, clamped by the outer: that also holds where the two ranges do not meet.
Outcome merge_clips(const Node& node, Rewriter& rw) {
  const std::optional<Limiter> outer = limiter_of(&node);
  const std::optional<Limiter> inner = outer ? limiter_of(sole_producer(*outer->x)) : std::nullopt;
  // Before opset 11 the bounds are float32 attributes.
  const DType dtype = node.output().dtype();
  if (!inner || !is_float(dtype) || inner->x->dtype() != dtype || (dtype == DType::float64 && rw.opset() < 12))
    return Outcome::no_match;
  const auto [low, high] = outer->bounds;
  const ClipBounds bounds{std::clamp(inner->bounds.low, low, high), std::clamp(inner->bounds.high, low, high)};
  if (bounds.low == INFINITY || bounds.high == -INFINITY) return Outcome::no_match;
  // An absent bound of a Clip is the type's largest number, which would cap an infinity that Min, Max and Relu pass.
  const bool is_relu = bounds.low == 0 && std::isinf(bounds.high);
  const bool had_clip = node.op == Op::Clip || outer->x->producer()->op == Op::Clip;
  if ((std::isinf(bounds.low) || std::isinf(bounds.high)) && had_clip == is_relu)
    return rw.decline("an infinity would come out differently");
  return rw.replace(node, emit_clip(rw, *inner->x, bounds));
}

// f(Expand(x), y) -> f(x, y), where y gives the result its shape anyway.
Outcome remove_needless_expand(const Node& node, Rewriter& rw) {
  constexpr size_t kMostOperands = 8;
  const Shape* result = node.output().shape();
  for (size_t slot = 0; result != nullptr && node.inputs().size() <= kMostOperands && slot < node.inputs().size();
       ++slot) {
    const Node* expand = node.input(slot).producer_if(Op::Expand);
    // PRelu broadcasts one way only, and so do Min, Max, Sum and Mean not at all before opset 8.
    if (expand == nullptr || (node.op == Op::PRelu && slot == 0) || rw.opset() < 8) continue;
    const Operands operands = with_operand(node, slot, &expand->input(0));
    Shape shape;
    for (const Value* operand : operands) {
      const Shape dims = operand->type.shape.value_or(Shape(result->size() + 1));
      shape.insert(shape.begin(), std::max(shape.size(), dims.size()) - shape.size(), 1);
      std::transform(dims.rbegin(), dims.rend(), shape.rbegin(), shape.rbegin(), broadcast);
    }
    if (shape == *result) return rw.replace(node, rw.emit_like(node, operands));
  }
  return Outcome::no_match;
}

}  // namespace

std::vector<Rule> arithmetic_rules() {
  return {
      {{"merge-repeated-function", "Abs, Ceil, Floor, Round or Sign of itself becomes one; a double Neg or Not goes"},
       {Op::Abs, Op::Ceil, Op::Floor, Op::Round, Op::Sign, Op::Neg, Op::Not},
       merge_repeated_function},
      {{"merge-scalings", "two multiplications or divisions by a number become one", Fidelity::rounding},
       {Op::Mul, Op::Div},
       merge_scalings},
      {{"merge-matmul-scalings", "numbers that scale both operands of a MatMul become one", Fidelity::rounding},
       {Op::MatMul},
       merge_matmul_scalings},
      {{"divide-by-reciprocal", "(1 / a) * b becomes b / a", Fidelity::rounding}, {Op::Mul}, divide_by_reciprocal},
      {{"absorb-negation", "a Neg goes into the Add or Sub after it"}, {Op::Add, Op::Sub}, absorb_negation},
      {{"merge-clips", "successive Clip, Relu, Min and Max by numbers become one"},
       {Op::Clip, Op::Relu, Op::Min, Op::Max},
       merge_clips},
      {{"remove-needless-expand", "an Expand goes where the operator after it broadcasts to the same shape"},
       broadcasting_ops(),
       remove_needless_expand},
  };
}

}  // namespace onnxsmith
