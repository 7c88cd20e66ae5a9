#pragma once

#include <array>

#include "rewrite/pattern.h"

// The words in which a fusion writes its formula, so that x * Tanh(Softplus(x)) is
//
//   const Capture x;
//   const Pattern mish = product(exactly(1), {x, Tanh(Softplus(x))});
namespace onnxsmith::formula {

// A node with these as its first inputs. Its attributes and later inputs are free, so test those with where().
struct Operator {
  template <class... Operands>
  Pattern operator()(const Operands&... operands) const {
    return with({operands...});
  }
  Pattern with(std::vector<Pattern> operands) const;

  Op op;
};

// NOLINTBEGIN(readability-identifier-naming): they are spelled as ONNX spells them.
inline constexpr Operator Add{Op::Add};
inline constexpr Operator Clip{Op::Clip};
inline constexpr Operator Div{Op::Div};
inline constexpr Operator Erf{Op::Erf};
inline constexpr Operator Exp{Op::Exp};
inline constexpr Operator HardSigmoid{Op::HardSigmoid};
inline constexpr Operator Mul{Op::Mul};
inline constexpr Operator Pow{Op::Pow};
inline constexpr Operator Reciprocal{Op::Reciprocal};
inline constexpr Operator ReduceMax{Op::ReduceMax};
inline constexpr Operator ReduceMean{Op::ReduceMean};
inline constexpr Operator ReduceSum{Op::ReduceSum};
inline constexpr Operator Softplus{Op::Softplus};
inline constexpr Operator Sqrt{Op::Sqrt};
inline constexpr Operator Sub{Op::Sub};
inline constexpr Operator Tanh{Op::Tanh};
// NOLINTEND(readability-identifier-naming)

// As a pattern, it is a constant with one element. That may have any rank, and so may broadcast the other operand.
struct Number {
  bool fits(double found, DType dtype) const;
  operator Pattern() const;

  double value;
  bool may_be_rounded;
};

inline Number exactly(double value) { return {value, false}; }
// The number as the tensor's own type rounds it, and nothing looser.
inline Number roughly(double value) { return {value, true}; }
Pattern any_number();

// The first alternative with which the whole pattern matches.
Pattern either(std::vector<Pattern> alternatives);
// The condition is given the value's producer once `inner` has matched, and may read the captures inside it.
Pattern where(Pattern inner, std::function<bool(const Node& producer, const Match& match)> condition);
// A reduction whose result can be broadcast against its input.
Pattern keeping_dims(Pattern reduction);
// The factors in any order and grouping, through the Mul nodes, and the Div nodes by a number, that serve it alone.
// The numbers among them multiply to the coefficient. The factors are matched in the order given.
Pattern product(Number coefficient, std::vector<Pattern> factors);
// c[0] + c[1] x + c[2] x^2 + c[3] x^3, however it is factored. An earlier part of the pattern must have matched x.
Pattern cubic(const Capture& x, std::array<double, 4> coefficients);

}  // namespace onnxsmith::formula
