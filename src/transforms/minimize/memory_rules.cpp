// Orders and forms of the same work that hold fewer bytes on the way.

#include "transforms/minimize/memory_rules.h"

#include <algorithm>
#include <cmath>

#include "infer/nominal_size.h"
#include "infer/value_range.h"
#include "ops/operands.h"
#include "ops/slice.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"

namespace onnxsmith {
namespace {

// An output is no intermediate tensor.
double cost_of(const Value& value) { return value.is_output() ? 0 : nominal_bytes(value); }

// The operand's part of what `pick` takes from `whole`. Null if that cannot be told.
const Value* pick_from(Rewriter& rw, const Node& pick, const Value& whole, const Value& operand) {
  if (operand.shape() == nullptr) return nullptr;
  const std::int64_t missing = *whole.rank() - *operand.rank();
  const auto size_at = [&](std::int64_t axis) { return axis < missing ? Dim(1) : (*operand.shape())[axis - missing]; };
  if (pick.op == Op::Gather) {
    const std::int64_t axis = *axis_of(pick, 0);
    if (size_at(axis) == 1) return &operand;
    return size_at(axis) == (*whole.shape())[axis]
               ? &rw.emit(Op::Gather, {&operand, &pick.input(1)}, {{"axis", axis - missing}})
               : nullptr;
  }
  std::vector<SliceSpec> slices;
  for (const SlicedAxis& sliced : sliced_axes(pick).value_or(std::vector<SlicedAxis>())) {
    if (size_at(sliced.axis) == 1 && !((*whole.shape())[sliced.axis] == 1 && sliced.length != 1)) continue;
    if (size_at(sliced.axis) != (*whole.shape())[sliced.axis] || sliced.axis < missing || !sliced.start.constant() ||
        !sliced.end.constant() || sliced.step == 0)
      return nullptr;
    slices.push_back({sliced.axis - missing, *sliced.start.constant(), *sliced.end.constant(), sliced.step});
  }
  return slices.empty() ? &operand : &emit_slice(rw, operand, slices);
}

// Slice(f(a, b)) -> f(Slice(a), Slice(b)), and the same for a Gather by a list.
Outcome hoist_slice(const Node& node, Rewriter& rw) {
  const Value& whole = node.input(0);
  const Node* work = sole_producer(whole);
  if (work == nullptr || !is_elementwise(work->op) || work->op == Op::PRelu || whole.shape() == nullptr)
    return Outcome::no_match;
  if (node.op == Op::Gather ? node.input(1).rank() != 1 || !axis_of(node, 0) : !sliced_axes(node))
    return Outcome::no_match;

  Operands operands = operands_of(*work);
  double cost = 0;
  for (const Value*& operand : std::span(operands).first(is_unary(work->op) ? 1 : operands.size())) {
    const Value* part = pick_from(rw, node, whole, *operand);
    if (part == nullptr) return rw.decline("an operand may be broadcast along the axis");
    if (part != operand && operand->constant() == nullptr) cost += nominal_bytes(*part);
    operand = part;
  }
  if (cost >= nominal_bytes(whole)) return rw.decline("it would hold no fewer bytes");
  const Value& result = rw.emit_like(*work, operands);
  return provably_same_shape(result, node.output()) ? rw.replace(node, result) : Outcome::no_match;
}

// Between a Cast and a node that only picks elements lies the picked tensor or the cast one, whichever is smaller.
Outcome move_cast(const Node& node, Rewriter& rw) {
  if (node.op != Op::Cast && !only_picks(node)) return Outcome::no_match;
  const Value& between = node.input(0);
  const Node* first = sole_producer(between);
  if (first == nullptr) return Outcome::no_match;
  const Node& cast = node.op == Op::Cast ? node : *first;
  const Node& pick = node.op == Op::Cast ? *first : node;
  if (cast.op != Op::Cast || !only_picks(pick) || pick.outputs().size() != 1 || !is_arithmetic(cast.input(0).dtype()) ||
      !is_arithmetic(cast.output().dtype()))
    return Outcome::no_match;
  const Value& x = first->input(0);
  const double other =
      node.op == Op::Cast ? nominal_bytes(x, node.output().dtype()) : nominal_bytes(node.output(), x.dtype());
  if (other >= nominal_bytes(between)) return rw.decline("it would hold no fewer bytes");
  return rw.replace(node,
                    rw.emit_like(*first, with_operand(*first, 0, &rw.emit_like(node, with_operand(node, 0, &x)))));
}

// Whole numbers are above 0.5 when they are above 0, and a narrow type can hold that bound.
Outcome compare_whole_numbers(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const std::optional<double> bound = scalar_in(&node.input(1));
  if (!bound || !range_of(x).is_whole || !broadcasts_into(node.input(1), x)) return Outcome::no_match;
  const double whole = node.op == Op::Less ? std::ceil(*bound) : node.op == Op::Greater ? std::floor(*bound) : *bound;
  if (is_mask(x) && x.dtype() != DType::boolean && whole == (node.op == Op::Greater ? 0 : 1) && node.op != Op::Less)
    return rw.replace(node, emit_cast(rw, x, DType::boolean));

  // |a - b| < 1
  const Node* magnitude = node.op == Op::Less && whole == 1 ? sole_producer(x, Op::Abs) : nullptr;
  const Node* difference = magnitude != nullptr ? sole_producer(magnitude->input(0), Op::Sub) : nullptr;
  if (difference != nullptr && is_float(x.dtype()) && rw.can_emit(Op::Equal, x.dtype()))
    return rw.replace(node, rw.emit(Op::Equal, operands_of(*difference)));
  return whole != *bound && std::isfinite(whole) && is_float(x.dtype())
             ? rw.replace(node, rw.emit(node.op, {&x, &emit_scalar(rw, x.dtype(), whole)}))
             : Outcome::no_match;
}

Outcome remove_idle_bound(const Node& node, Rewriter& rw) {
  const ValueRange& range = range_of(node.input(0));
  if (!range.is_bounded()) return Outcome::no_match;
  const std::optional<ClipBounds> bounds = node.op == Op::Abs ? ClipBounds{0, INFINITY} : clip_bounds(node);
  const bool is_idle = node.op == Op::Floor || node.op == Op::Ceil || node.op == Op::Round
                           ? range.is_whole
                           : bounds && bounds->low <= range.low && range.high <= bounds->high;
  return is_idle ? rw.replace(node, node.input(0)) : Outcome::no_match;
}

// Mul(Cast(mask), x) -> Where(mask, x, 0). Times 0, a NaN or an infinity gives NaN, and a negative number -0.
Outcome select_by_mask(const Node& node, Rewriter& rw) {
  for (const size_t slot : {0, 1}) {
    const Value& factor = node.input(slot);
    const Node* cast = factor.producer_if(Op::Cast);
    if (cast == nullptr || cast->input(0).dtype() != DType::boolean) continue;
    if (!std::ranges::all_of(factor.uses(), [](const Use& use) { return use.node->op == Op::Mul; })) continue;
    const Value& x = node.input(1 - slot);
    if (!is_arithmetic(x.dtype())) continue;
    if (is_float(x.dtype()) && !(range_of(x).is_bounded() && range_of(x).low >= 0))
      return rw.decline("the other factor may be negative or not finite");
    return rw.replace(node, rw.emit(Op::Where, {&cast->input(0), &x, &emit_scalar(rw, x.dtype(), 0)}));
  }
  return Outcome::no_match;
}

// ReduceSum(Mul(a, b)) -> Einsum(a, b), which never holds the product. Whole numbers sum alike in any order.
Outcome contract_product(const Node& node, Rewriter& rw) {
  const Node* product = sole_producer(node.input(0), Op::Mul);
  const std::optional<Ints> axes = reduced_axes(node);
  if (product == nullptr || !axes || axes->empty() || node.input(0).rank() > 12 ||
      !fits(range_of(node.output()), node.output().dtype()))
    return Outcome::no_match;
  const Shape& shape = *node.input(0).shape();
  const bool keeps_dims = node.integer("keepdims", 1) != 0;

  // An axis that is broadcast gets a label of its own.
  std::string result;
  std::array<std::string, 2> terms;

  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (size_t slot = 0; slot < 2; ++slot) {
      const Shape* own = product->input(slot).shape();
      if (own == nullptr) return Outcome::no_match;
      if (axis + own->size() < shape.size()) continue;
      const Dim& size = (*own)[axis + own->size() - shape.size()];
      if (size != shape[axis] && size != 1) return Outcome::no_match;
      terms[slot] += static_cast<char>((size == shape[axis] ? 'a' : 'n') + axis);
    }
    if (!std::ranges::binary_search(*axes, static_cast<std::int64_t>(axis))) result += static_cast<char>('a' + axis);
  }
  const Value& sum =
      rw.emit(Op::Einsum, operands_of(*product), {{"equation", terms[0] + "," + terms[1] + "->" + result}});
  if (keeps_dims && cost_of(node.output()) >= nominal_bytes(node.input(0))) return Outcome::no_match;
  return rw.replace(node, keeps_dims ? emit_with_axes(rw, Op::Unsqueeze, sum, *axes) : sum);
}

constexpr RuleInfo minimizing(std::string_view name, std::string_view summary) {
  return {name, summary, Fidelity::exact, Phase::minimize};
}

}  // namespace

std::vector<Rule> memory_rules() {
  return {
      {minimizing("hoist-slice", "a Slice or Gather moves before elementwise work"),
       {Op::Slice, Op::Gather},
       hoist_slice},
      {minimizing("move-cast", "a Cast moves to the cheaper side of a node that only picks elements"), every_op(),
       move_cast},
      {minimizing("compare-whole-numbers", "a comparison of whole numbers gets a whole bound, or a plainer form"),
       {Op::Greater, Op::Less, Op::Equal},
       compare_whole_numbers},
      {minimizing("remove-idle-bound", "a Clip, Relu, Abs or rounding that value ranges prove idle goes"),
       {Op::Clip, Op::Relu, Op::Abs, Op::Floor, Op::Ceil, Op::Round},
       remove_idle_bound},
      {minimizing("select-by-mask", "a product with a mask becomes a Where, which needs no Cast"),
       {Op::Mul},
       select_by_mask},
      {minimizing("contract-product", "a sum over a product of whole numbers becomes an Einsum"),
       {Op::ReduceSum},
       contract_product},
  };
}

}  // namespace onnxsmith
