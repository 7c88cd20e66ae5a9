#include "transforms/expand/expr.h"

#include <algorithm>
#include <optional>

#include "ops/operands.h"

namespace onnxsmith {

struct Expr::State {
  const Value* value = nullptr;
  std::optional<double> number;
  std::function<Expr(Rewriter&)> make;
};

Expr::Expr() = default;
Expr::Expr(const Value& value) : Expr(&value) {}
Expr::Expr(const Value* value) : state_(value != nullptr ? std::make_shared<State>(State{value}) : nullptr) {}
Expr::Expr(double number, std::nullptr_t) : state_(std::make_shared<State>(State{.number = number})) {}
Expr::Expr(const Expr& other) = default;
Expr& Expr::operator=(const Expr& other) = default;
Expr::~Expr() = default;

Expr Expr::deferred(std::function<Expr(Rewriter&)> make) {
  Expr expr;
  expr.state_ = std::make_shared<State>(State{.make = std::move(make)});
  return expr;
}

bool Expr::is_number() const { return state_ != nullptr && state_->number; }

const Value* Expr::emit(Rewriter& rw) const {
  if (state_ == nullptr) return nullptr;
  if (state_->value == nullptr)
    state_->value =
        is_number() ? &rw.list({static_cast<std::int64_t>(*state_->number)}, "size") : state_->make(rw).emit(rw);
  return state_->value;
}

const Value* Expr::emit_as(Rewriter& rw, DType dtype) const {
  // A type is unknown only after an invalid node, and the rewriter then turns the whole down.
  return is_number() ? &emit_scalar(rw, is_arithmetic(dtype) ? dtype : DType::float32, *state_->number) : emit(rw);
}

namespace {

Operands emit_all(Rewriter& rw, const Exprs& exprs) {
  DType dtype = DType::undefined;
  for (const Expr& expr : exprs) {
    if (!expr.is_omitted() && !expr.is_number()) dtype = expr.emit(rw)->dtype();
  }
  Operands operands;
  for (const Expr& expr : exprs) operands.push_back(expr.emit_as(rw, dtype));
  return operands;
}

Expr with_axes(Op op, const Expr& x, const Ints& axes, const Attributes& attributes = {}) {
  if (axes.empty()) return x;
  return Expr::deferred([=](Rewriter& rw) -> Expr { return emit_with_axes(rw, op, *x.emit(rw), axes, attributes); });
}

}  // namespace

Expr call(Op op, const Exprs& operands, const Attributes& attributes) {
  return Expr::deferred([=](Rewriter& rw) -> Expr { return rw.emit(op, emit_all(rw, operands), attributes); });
}

Exprs call_with_outputs(Op op, const Exprs& operands, const Attributes& attributes, size_t count) {
  const Expr first = Expr::deferred(
      [=](Rewriter& rw) -> Expr { return rw.emit_node(op, emit_all(rw, operands), attributes, count).output(); });
  Exprs outputs{first};
  for (size_t slot = 1; slot < count; ++slot)
    outputs.push_back(Expr::deferred([=](Rewriter& rw) -> Expr { return first.emit(rw)->producer()->output(slot); }));
  return outputs;
}

Exprs input_exprs(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

Expr Expr::operator-() const { return call(Op::Neg, {*this}); }
Expr Expr::operator!() const { return call(Op::Not, {*this}); }
Expr operator+(const Expr& a, const Expr& b) { return call(Op::Add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return call(Op::Sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return call(Op::Mul, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return call(Op::Div, {a, b}); }
Expr less(const Expr& a, const Expr& b) { return call(Op::Less, {a, b}); }
Expr equal(const Expr& a, const Expr& b) { return call(Op::Equal, {a, b}); }
Expr both(const Expr& a, const Expr& b) { return call(Op::And, {a, b}); }
Expr one_of(const Expr& a, const Expr& b) { return call(Op::Or, {a, b}); }
Expr where(const Expr& condition, const Expr& a, const Expr& b) { return call(Op::Where, {condition, a, b}); }
Expr smaller(const Expr& a, const Expr& b) { return where(less(b, a), b, a); }
Expr larger(const Expr& a, const Expr& b) { return where(less(a, b), b, a); }
Expr clamped(const Expr& x, const Expr& low, const Expr& high) { return smaller(larger(x, low), high); }

Expr floor_mod(const Expr& a, const Expr& b) {
  const Expr rest = a - a / b * b;
  return where(less(rest, 0), rest + b, rest);
}

Expr plus_any(const Expr& a, const Expr& b) { return b.is_omitted() ? a : a + b; }

Expr stored(const Tensor& tensor) {
  return Expr::deferred([=](Rewriter& rw) -> Expr { return rw.constant(tensor); });
}

Expr scalar(DType dtype, double number) {
  return Expr::deferred([=](Rewriter& rw) -> Expr { return Expr(number).emit_as(rw, dtype); });
}

Expr int_list(const Ints& numbers) { return stored(Tensor::list(numbers)); }

Expr cast(const Expr& x, DType dtype) {
  if (x.is_omitted()) return x;
  return Expr::deferred([=](Rewriter& rw) -> Expr { return emit_cast(rw, *x.emit(rw), dtype); });
}

Expr dim_of(const Expr& x, std::int64_t axis) {
  return Expr::deferred([=](Rewriter& rw) {
    const Value& value = *x.emit(rw);
    const std::optional<std::int64_t> place = normal_axis(axis, value.rank());
    const std::optional<std::int64_t> size = place ? (*value.shape())[*place].constant() : std::nullopt;
    return size ? int_list({*size}) : gather(call(Op::Shape, {x}), int_list({place.value_or(axis)}));
  });
}

Exprs dims_of(const Expr& x, std::int64_t first, std::int64_t end) {
  Exprs dims;
  for (std::int64_t axis = first; axis < end; ++axis) dims.push_back(dim_of(x, axis));
  return dims;
}

Expr product_of(const Exprs& sizes) {
  Expr total = sizes.empty() ? int_list({1}) : sizes.front();
  for (size_t i = 1; i < sizes.size(); ++i) total = total * sizes[i];
  return total;
}

Expr sizes(const Exprs& lists) {
  if (lists.empty()) return int_list({});
  return Expr::deferred([=](Rewriter& rw) -> Expr {
    Operands parts;
    for (const Expr& list : lists) parts.push_back(list.emit(rw));
    return parts.size() == 1 ? *parts.front() : rw.emit(Op::Concat, parts, {{"axis", 0}});
  });
}

Expr count_up(const Expr& size) {
  return Expr::deferred([=](Rewriter& rw) {
    const bool has_range = rw.can_emit(Op::Range, DType::int64) && !rw.is_lowering_below(11);
    if (has_range) return call(Op::Range, {0, squeeze(sizes({size}), {0}), 1});
    const Expr ones =
        call(Op::ConstantOfShape, {sizes({size})}, {{"value", Tensor::from_ints(DType::float32, {1}, Ints{1})}});
    // The Reshape only tells inference the size.
    return reshape(squeeze(call(Op::NonZero, {ones}), {0}), {size});
  });
}

Expr along(const Expr& vector, std::int64_t axis, std::int64_t rank) {
  Ints later = all_axes(rank - axis);
  later.erase(later.begin());
  return unsqueeze(vector, later);
}

Expr from_front(const Expr& index, const Expr& size) {
  const Expr wide = cast(index, DType::int64);
  return where(less(wide, 0), wide + (size.is_number() ? size : squeeze(size, {0})), wide);
}

Expr reshape(const Expr& x, const Exprs& target) { return call(Op::Reshape, {x, sizes(target)}); }

Expr reshape_exactly(const Expr& x, const Exprs& target) {
  return Expr::deferred([x, shape = sizes(target)](Rewriter& rw) {
    const std::optional<Shape> entries = dims_in(shape.emit(rw));
    if (entries && std::ranges::all_of(*entries, [](const Dim& entry) { return provably_different(entry, 0); }))
      return call(Op::Reshape, {x, shape});
    return rw.opset() >= 14 ? call(Op::Reshape, {x, shape}, {{"allowzero", 1}}) : reshape_through_tile(x, shape);
  });
}

// A target with a 0 means an empty input. Repeating it no times along those axes gives each 0 a dim of 0 to copy.
Expr reshape_through_tile(const Expr& x, const Expr& target) {
  return Expr::deferred([=](Rewriter& rw) {
    const std::int64_t length = std::ssize(dims_in(target.emit(rw)).value_or(Shape()));
    const std::optional<std::int64_t> rank = x.emit(rw)->rank();
    const std::int64_t missing = length - rank.value_or(1);
    const Expr widened = unsqueeze(rank ? x : reshape(x, {-1}), all_axes(std::max<std::int64_t>(missing, 0)));
    Exprs repeats{cast(!equal(target, 0), DType::int64)};
    if (missing < 0) repeats.push_back(int_list(Ints(-missing, 1)));
    return reshape(call(Op::Tile, {widened, sizes(repeats)}), {target});
  });
}

Expr transpose(const Expr& x, const Ints& order) {
  return std::ranges::is_sorted(order) ? x : call(Op::Transpose, {x}, {{"perm", order}});
}

Expr unsqueeze(const Expr& x, const Ints& axes) { return with_axes(Op::Unsqueeze, x, axes); }
Expr squeeze(const Expr& x, const Ints& axes) { return with_axes(Op::Squeeze, x, axes); }

Expr reduce(Op op, const Expr& x, const Ints& axes, bool keeps_dims) {
  return with_axes(op, x, axes, {{"keepdims", keeps_dims ? 1 : 0}});
}

Expr concat(const Exprs& parts, std::int64_t axis) { return call(Op::Concat, parts, {{"axis", axis}}); }

Expr gather(const Expr& x, const Expr& indices, std::int64_t axis) {
  const Expr typed = Expr::deferred([=](Rewriter& rw) -> Expr { return indices.emit_as(rw, DType::int64); });
  return call(Op::Gather, {x, typed}, {{"axis", axis}});
}

Expr slice(const Expr& x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  return Expr::deferred([=](Rewriter& rw) -> Expr { return emit_slice(rw, *x.emit(rw), {{axis, start, end, step}}); });
}

Expr slice_between(const Expr& x, std::int64_t axis, const Expr& start, const Expr& end) {
  return call(Op::Slice, {x, sizes({start}), sizes({end}), int_list({axis})});
}

}  // namespace onnxsmith
