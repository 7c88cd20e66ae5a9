// Activations that were spelled out.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/schema.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < 16; ++i) {
    const double term = a[i / 4] * b[i % 4];
    if (term != 0 && i / 4 + i % 4 > 3) return std::nullopt;
    if (term != 0) product[i / 4 + i % 4] += term;
  }
  return product;
}

// Reads a value as a polynomial in x, however it is factored.
std::optional<Cubic> as_cubic(const Value& value, const Value& x, Pattern& pattern, int depth = 0) {
  constexpr int kDeepest = 6;
  if (&value == &x) return Cubic{0, 1};
  if (const std::optional<double> number = scalar_in(&value)) return Cubic{*number};
  const Op op = value.producer() != nullptr && depth < kDeepest ? value.producer()->op : Op::Other;
  if (op != Op::Add && op != Op::Mul && op != Op::Div && op != Op::Pow) return std::nullopt;
  const Node& node = *pattern.take(&value, op);
  const std::optional<Cubic> a = as_cubic(node.input(0), x, pattern, depth + 1);
  const std::optional<Cubic> b = a ? as_cubic(node.input(1), x, pattern, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (op == Op::Add) return Cubic{(*a)[0] + (*b)[0], (*a)[1] + (*b)[1], (*a)[2] + (*b)[2], (*a)[3] + (*b)[3]};
  if (op == Op::Mul) return multiply(*a, *b);
  const std::optional<double> number = scalar_in(&node.input(1));
  if (op == Op::Div) return number ? multiply(*a, {1 / *number}) : std::nullopt;
  const std::optional<Cubic> square = multiply(*a, *a);
  return number == 2 ? square : number == 3 && square ? multiply(*square, *a) : std::nullopt;
}

bool is_cubic(const Value& value, const Value& x, const Cubic& wanted, Pattern& pattern) {
  const std::optional<Cubic> found = as_cubic(value, x, pattern);
  return found && std::ranges::equal(*found, wanted, [&](double a, double b) { return is_near(a, b, x.dtype()); });
}

// The x of x + number.
const Value* addend_beside(const Value& sum, double number, Pattern& pattern) {
  const Node* add = pattern.take(&sum, Op::Add);
  const auto operands = add != nullptr ? constant_operand(*add) : std::nullopt;
  return operands && scalar_in(&operands->constant) == number ? &operands->variable : nullptr;
}

// Runtimes have these operators for no wider type.
bool has_kernels(DType dtype) { return dtype == DType::float32 || is_half(dtype); }

// Calls `fuse(x, gate, coefficient, pattern)` for root = coefficient * x * gate, with the factors either way round.
template <class Fuse>
Outcome match_gated(const Node& root, Fuse fuse) {
  Pattern pattern(root);
  const Product product = has_kernels(root.output().dtype()) ? as_product(root.output(), pattern) : Product();
  for (size_t i = 0; i < 2 && product.factors.size() == 2; ++i) {
    const Outcome outcome = fuse(*product.factors[i], *product.factors[1 - i], product.coefficient, Pattern(pattern));
    if (outcome != Outcome::no_match) return outcome;
  }
  return Outcome::no_match;
}

// Null if the pattern may be replaced by an `op` of x.
std::optional<Outcome> obstacle_to(Op op, const Node& root, const Value& x, const Pattern& pattern, Rewriter& rw) {
  if (!pattern.is_self_contained()) return rw.decline("an intermediate value is used elsewhere");
  // A constant of shape [1,1,1] holds one number and can still raise the result's rank.
  if (x.rank() ? x.rank() != root.output().rank() : !pattern.has_only_scalar_constants())
    return rw.decline("a constant may broadcast x");
  if (find_schema(op, rw.opset()) == nullptr) return rw.decline_for_opset(op, pattern.size() - 1);
  return std::nullopt;
}

// 0.5 * x * (1 + Erf(x / sqrt(2))) -> Gelu(x), and likewise for the approximation by Tanh.
Outcome fuse_gelu(const Node& root, Rewriter& rw) {
  return match_gated(root, [&](const Value& x, const Value& gate, double coefficient, Pattern pattern) {
    const Value* curve = coefficient == 0.5 ? addend_beside(gate, 1, pattern) : nullptr;
    const Node* erf = pattern.take(curve, Op::Erf);
    const Node* tanh = pattern.take(curve, Op::Tanh);
    const double slope = std::sqrt(2 / std::numbers::pi);
    const bool matches = erf != nullptr
                             ? is_cubic(erf->input(0), x, {0, 1 / std::numbers::sqrt2}, pattern)
                             : tanh != nullptr && is_cubic(tanh->input(0), x, {0, slope, 0, slope * 0.044715}, pattern);
    if (!matches) return Outcome::no_match;
    if (const auto obstacle = obstacle_to(Op::Gelu, root, x, pattern, rw)) return *obstacle;
    return rw.replace(root, tanh != nullptr ? rw.emit(Op::Gelu, {&x}, {{"approximate", std::string("tanh")}})
                                            : rw.emit(Op::Gelu, {&x}));
  });
}

// The x of Clip(x + 3, 0, 6).
const Value* ramp_input(const Value& value, Pattern& pattern) {
  const Node* clip = pattern.take(&value, Op::Clip);
  const std::optional<ClipBounds> bounds = clip != nullptr ? clip_bounds(*clip) : std::nullopt;
  return bounds && bounds->low == 0 && bounds->high == 6 ? addend_beside(clip->input(0), 3, pattern) : nullptr;
}

// Clip(x + 3, 0, 6) / 6 -> HardSigmoid(x), also where the division comes after a product with something else.
Outcome fuse_hard_sigmoid(const Node& root, Rewriter& rw) {
  Pattern whole(root);
  const Product product = has_kernels(root.output().dtype()) ? as_product(root.output(), whole) : Product();
  if (product.factors.size() > 2 || !is_near(product.coefficient, 1.0 / 6, root.output().dtype()))
    return Outcome::no_match;
  for (size_t i = 0; i < product.factors.size(); ++i) {
    Pattern pattern = whole;
    const Value* x = ramp_input(*product.factors[i], pattern);
    if (x == nullptr) continue;
    if (const auto obstacle = obstacle_to(Op::HardSigmoid, root, *x, pattern, rw)) return *obstacle;
    const Value& gate = rw.emit(Op::HardSigmoid, {x}, {{"alpha", 1.0F / 6}});
    return rw.replace(root, product.factors.size() == 1 ? gate : rw.emit(Op::Mul, {product.factors[1 - i], &gate}));
  }
  return Outcome::no_match;
}

// x * HardSigmoid(x) -> HardSwish(x), for a slope of 1/6.
Outcome fuse_hard_swish(const Node& root, Rewriter& rw) {
  return match_gated(root, [&](const Value& x, const Value& gate, double coefficient, Pattern pattern) {
    const Node* ramp = pattern.take(&gate, Op::HardSigmoid);
    if (coefficient != 1 || ramp == nullptr || &ramp->input(0) != &x || ramp->real("beta", 0.5) != 0.5 ||
        !is_near(ramp->real("alpha", 0.2F), 1.0 / 6, DType::float32)) {
      return Outcome::no_match;
    }
    const auto obstacle = obstacle_to(Op::HardSwish, root, x, pattern, rw);
    return obstacle ? *obstacle : rw.replace(root, rw.emit(Op::HardSwish, {&x}));
  });
}

// x * Tanh(Softplus(x)) -> Mish(x).
Outcome fuse_mish(const Node& root, Rewriter& rw) {
  return match_gated(root, [&](const Value& x, const Value& gate, double coefficient, Pattern pattern) {
    const Node* tanh = pattern.take(&gate, Op::Tanh);
    const Node* softplus = tanh != nullptr ? pattern.take(&tanh->input(0), Op::Softplus) : nullptr;
    if (coefficient != 1 || softplus == nullptr || &softplus->input(0) != &x) return Outcome::no_match;
    const auto obstacle = obstacle_to(Op::Mish, root, x, pattern, rw);
    return obstacle ? *obstacle : rw.replace(root, rw.emit(Op::Mish, {&x}));
  });
}

// Exp(x - ReduceMax(x)) / ReduceSum(Exp(x - ReduceMax(x))) -> Softmax(x), over one axis.
Outcome fuse_softmax(const Node& root, Rewriter& rw) {
  Pattern pattern(root);
  const Node* exp = pattern.take(&root.input(0), Op::Exp);
  const Node* sum = pattern.take(&root.input(1), Op::ReduceSum);
  const Node* shift = exp != nullptr ? pattern.take(&exp->input(0), Op::Sub) : nullptr;
  const Node* peak = shift != nullptr ? pattern.take(&shift->input(1), Op::ReduceMax) : nullptr;
  if (sum == nullptr || peak == nullptr || &sum->input(0) != &root.input(0) || &peak->input(0) != &shift->input(0))
    return Outcome::no_match;
  const Value& x = shift->input(0);
  const std::optional<Ints> axes = reduced_axes(*sum);
  if (!axes || axes->size() != 1 || axes != reduced_axes(*peak) || sum->integer("keepdims", 1) == 0 ||
      peak->integer("keepdims", 1) == 0)
    return Outcome::no_match;
  if (rw.opset() < 13 && axes->front() + 1 != x.rank())
    return rw.decline("before opset 13 Softmax takes all axes from its own on");
  const auto obstacle = obstacle_to(Op::Softmax, root, x, pattern, rw);
  return obstacle ? *obstacle : rw.replace(root, rw.emit(Op::Softmax, {&x}, {{"axis", axes->front()}}));
}

}  // namespace

std::vector<Rule> activation_rules() {
  return {
      {{"fuse-gelu", "the Erf or Tanh formula becomes Gelu (opset 20)", Fidelity::rounding},
       {Op::Mul, Op::Div},
       fuse_gelu},
      {{"fuse-hard-sigmoid", "Clip(x + 3, 0, 6) / 6 becomes HardSigmoid", Fidelity::rounding},
       {Op::Mul, Op::Div},
       fuse_hard_sigmoid},
      {{"fuse-hard-swish", "x * HardSigmoid(x) becomes HardSwish (opset 14)", Fidelity::rounding},
       {Op::Mul},
       fuse_hard_swish},
      {{"fuse-mish", "x * Tanh(Softplus(x)) becomes Mish (opset 18)", Fidelity::rounding}, {Op::Mul}, fuse_mish},
      {{"fuse-softmax", "the shifted Exp over its sum becomes Softmax", Fidelity::rounding}, {Op::Div}, fuse_softmax},
  };
}

}  // namespace onnxsmith
