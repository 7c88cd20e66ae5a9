#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "rewrite/emit.h"
#include "rewrite/rewriter.h"

namespace onnxsmith {

// A formula over the values of a graph, which becomes nodes only when it is emitted, and then once. So the order of the
// nodes does not depend on the order in which a compiler evaluates arguments. Operands that moved from attributes to
// inputs get the form of the model's opset.
class Expr {
 public:
  // An omitted operand.
  Expr();
  Expr(const Value& value);
  Expr(const Value* value);
  // In an operator, a scalar of the type of its last other operand. Among sizes, a list of one.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expr(Number number) : Expr(static_cast<double>(number), nullptr) {}
  // These stay out of line, as formulas make very many calls of them.
  Expr(const Expr& other);
  Expr& operator=(const Expr& other);
  ~Expr();

  // For a formula that depends on the opset, or on the types of what it emits.
  static Expr deferred(std::function<Expr(Rewriter&)> make);

  bool is_omitted() const { return state_ == nullptr; }
  bool is_number() const;
  // Null if it is omitted.
  const Value* emit(Rewriter& rw) const;
  const Value* emit_as(Rewriter& rw, DType dtype) const;

  Expr operator-() const;
  Expr operator!() const;

 private:
  struct State;
  Expr(double number, std::nullptr_t);

  std::shared_ptr<State> state_;
};

using Exprs = std::vector<Expr>;
using Attributes = std::vector<Attribute>;

Expr call(Op op, const Exprs& operands, const Attributes& attributes = {});
// The outputs of one node.
Exprs call_with_outputs(Op op, const Exprs& operands, const Attributes& attributes, size_t count);
Exprs input_exprs(const Node& node);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr less(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr both(const Expr& a, const Expr& b);
Expr one_of(const Expr& a, const Expr& b);
Expr where(const Expr& condition, const Expr& a, const Expr& b);
// These four work on integers at every opset. The divisor must be positive.
Expr smaller(const Expr& a, const Expr& b);
Expr larger(const Expr& a, const Expr& b);
Expr clamped(const Expr& x, const Expr& low, const Expr& high);
Expr floor_mod(const Expr& a, const Expr& b);
// The first alone if the second is omitted.
Expr plus_any(const Expr& a, const Expr& b);

Expr stored(const Tensor& tensor);
Expr scalar(DType dtype, double number);
Expr int_list(const Ints& numbers);
// An omitted operand stays so.
Expr cast(const Expr& x, DType dtype);

// A size is an int64 list of one, and a constant where it is known. A negative axis needs a known rank.
Expr dim_of(const Expr& x, std::int64_t axis);
Exprs dims_of(const Expr& x, std::int64_t first, std::int64_t end);
Expr product_of(const Exprs& sizes);
Expr sizes(const Exprs& lists);
// 0, 1, ... up to a size.
Expr count_up(const Expr& size);
// A vector, shaped to broadcast along one axis of a tensor of that rank.
Expr along(const Expr& vector, std::int64_t axis, std::int64_t rank);
// An int64 index from the front, of one that may count from the back.
Expr from_front(const Expr& index, const Expr& size);

// A 0 copies the input's dim.
Expr reshape(const Expr& x, const Exprs& target);
// A 0 stands for itself. The length of the target must be known.
Expr reshape_exactly(const Expr& x, const Exprs& target);
// The same without allowzero, at the price of a copy.
Expr reshape_through_tile(const Expr& x, const Expr& target);
Expr transpose(const Expr& x, const Ints& order);
Expr unsqueeze(const Expr& x, const Ints& axes);
Expr squeeze(const Expr& x, const Ints& axes);
Expr reduce(Op op, const Expr& x, const Ints& axes, bool keeps_dims);
Expr concat(const Exprs& parts, std::int64_t axis);
Expr gather(const Expr& x, const Expr& indices, std::int64_t axis = 0);
Expr slice(const Expr& x, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step = 1);
Expr slice_between(const Expr& x, std::int64_t axis, const Expr& start, const Expr& end);

}  // namespace onnxsmith
