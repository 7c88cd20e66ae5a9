#include "rewrite/formula.h"

#include <algorithm>

#include "ops/operands.h"
#include "rewrite/match.h"

namespace onnxsmith::formula {
namespace {

struct Product {
  double coefficient = 1;
  std::vector<const Value*> factors;
};

void collect_factors(const Value& value, Match& match, Product& product, int depth = 0) {
  constexpr int kDeepest = 3;
  const Node* node = value.producer();
  const bool may_open = node != nullptr && depth <= kDeepest && (depth == 0 || value.has_one_use());
  if (const std::optional<double> number = scalar_in(&value)) {
    product.coefficient *= *number;
  } else if (may_open && node->op == Op::Mul) {
    match.take(*node);
    for (const Value* input : node->inputs()) collect_factors(*input, match, product, depth + 1);
  } else if (may_open && node->op == Op::Div && scalar_in(&node->input(1))) {
    match.take(*node);
    product.coefficient /= *scalar_in(&node->input(1));
    collect_factors(node->input(0), match, product, depth + 1);
  } else {
    product.factors.push_back(&value);
  }
}

// Gives each pattern one of the values, in every way.
bool factors_match(std::span<const Pattern> patterns, const std::vector<const Value*>& values, Match& match,
                   Pattern::Rest rest) {
  if (patterns.empty()) return rest();
  for (size_t i = 0; i < values.size(); ++i) {
    const auto others_match = [&] {
      std::vector<const Value*> others = values;
      others.erase(others.begin() + i);
      return factors_match(patterns.subspan(1), others, match, rest);
    };
    if (patterns.front().matches(values[i], match, others_match)) return true;
  }
  return false;
}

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
std::optional<Cubic> as_cubic(const Value& value, const Value& x, Match& match, int depth = 0) {
  constexpr int kDeepest = 6;
  if (&value == &x) return Cubic{0, 1};
  if (const std::optional<double> number = scalar_in(&value)) return Cubic{*number};
  const Op op = value.producer() != nullptr && depth < kDeepest ? value.producer()->op : Op::Other;
  if (op != Op::Add && op != Op::Mul && op != Op::Div && op != Op::Pow) return std::nullopt;
  const Node& node = *value.producer();
  match.take(node);
  const std::optional<Cubic> a = as_cubic(node.input(0), x, match, depth + 1);
  const std::optional<Cubic> b = a ? as_cubic(node.input(1), x, match, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (op == Op::Add) return Cubic{(*a)[0] + (*b)[0], (*a)[1] + (*b)[1], (*a)[2] + (*b)[2], (*a)[3] + (*b)[3]};
  if (op == Op::Mul) return multiply(*a, *b);
  const std::optional<double> number = scalar_in(&node.input(1));
  if (op == Op::Div) return number ? multiply(*a, {1 / *number}) : std::nullopt;
  const std::optional<Cubic> square = multiply(*a, *a);
  if (number == 2) return square;
  return number == 3 && square ? multiply(*square, *a) : std::nullopt;
}

}  // namespace

Pattern Operator::with(std::vector<Pattern> operands) const {
  return Pattern([wanted = op, operands = std::move(operands)](const Value& value, Match& match, Pattern::Rest rest) {
    const Node* node = value.producer_if(wanted);
    if (node == nullptr || node->optional_output(0) != &value) return false;
    match.take(*node);
    return operands_match(*node, operands, match, rest);
  });
}

bool Number::fits(double found, DType dtype) const {
  return may_be_rounded ? is_near(found, value, dtype) : found == value;
}

Number::operator Pattern() const {
  return Pattern([wanted = *this](const Value& constant, Match&, Pattern::Rest rest) {
    const std::optional<double> number = scalar_in(&constant);
    return number && wanted.fits(*number, constant.dtype()) && rest();
  });
}

Pattern any_number() {
  return Pattern([](const Value& value, Match&, Pattern::Rest rest) { return scalar_in(&value) && rest(); });
}

Pattern either(std::vector<Pattern> alternatives) {
  return Pattern([alternatives = std::move(alternatives)](const Value& value, Match& match, Pattern::Rest rest) {
    return std::ranges::any_of(alternatives, [&](const Pattern& each) { return each.matches(&value, match, rest); });
  });
}

Pattern where(Pattern inner, std::function<bool(const Node&, const Match&)> condition) {
  return Pattern([inner = std::move(inner), condition = std::move(condition)](const Value& value, Match& match,
                                                                              Pattern::Rest rest) {
    return value.producer() != nullptr &&
           inner.matches(&value, match, [&] { return condition(*value.producer(), match) && rest(); });
  });
}

Pattern keeping_dims(Pattern reduction) {
  return where(std::move(reduction), [](const Node& node, const Match&) { return node.integer("keepdims", 1) != 0; });
}

Pattern product(Number coefficient, std::vector<Pattern> factors) {
  return Pattern([coefficient, factors = std::move(factors)](const Value& value, Match& match, Pattern::Rest rest) {
    Product found;
    collect_factors(value, match, found);
    return found.factors.size() == factors.size() && coefficient.fits(found.coefficient, value.dtype()) &&
           factors_match(factors, found.factors, match, rest);
  });
}

Pattern cubic(const Capture& x, std::array<double, 4> coefficients) {
  return Pattern([x, coefficients](const Value& value, Match& match, Pattern::Rest rest) {
    const Value& variable = match[x];
    const std::optional<Cubic> found = as_cubic(value, variable, match);
    const auto are_near = [&](double a, double b) { return is_near(a, b, variable.dtype()); };
    return found && std::ranges::equal(*found, coefficients, are_near) && rest();
  });
}

}  // namespace onnxsmith::formula
