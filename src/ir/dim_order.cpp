// Bounds of Dims, and proofs that one is at most another.

#include <algorithm>
#include <ranges>

#include "base/checked.h"
#include "ir/polynomial.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kLowest = Bounds().low;
constexpr std::int64_t kHighest = Bounds().high;

std::int64_t saturating_multiply(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  const std::int64_t extreme = (a < 0) != (b < 0) ? kLowest : kHighest;
  if (a == kLowest || a == kHighest || b == kLowest || b == kHighest) return extreme;
  return checked_multiply(a, b).value_or(extreme);
}

Bounds multiply(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({saturating_multiply(a.low, b.low), saturating_multiply(a.low, b.high),
                                        saturating_multiply(a.high, b.low), saturating_multiply(a.high, b.high)});
  return {low, high};
}

Bounds add(Bounds a, Bounds b) {
  return {a.low == kLowest || b.low == kLowest ? kLowest : checked_add(a.low, b.low).value_or(kLowest),
          a.high == kHighest || b.high == kHighest ? kHighest : checked_add(a.high, b.high).value_or(kHighest)};
}

Bounds quotient_bounds(Bounds numerator, std::optional<std::int64_t> divisor) {
  if (!divisor) return {std::min<std::int64_t>(numerator.low, 0), std::max<std::int64_t>(numerator.high, 0)};
  const auto divide = [&](std::int64_t number) {
    return number == kLowest || number == kHighest ? number : number / *divisor - (number % *divisor < 0 ? 1 : 0);
  };
  return {divide(numerator.low), divide(numerator.high)};
}

Bounds bounds_of(const Atom& atom) {
  if (atom.kind == Atom::Kind::symbol) return {atom.symbol->at_least, kHighest};
  Bounds result = atom.operands.front().bounds();
  if (atom.kind == Atom::Kind::floor_div) return quotient_bounds(result, atom.operands[1].constant());
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    const Bounds next = atom.operands[i].bounds();
    result.low = atom.kind == Atom::Kind::max ? std::max(result.low, next.low) : std::min(result.low, next.low);
    result.high = atom.kind == Atom::Kind::min ? std::min(result.high, next.high) : std::max(result.high, next.high);
  }
  return result;
}

// Intervals forget that `n - min(n, 5)` holds n twice, so atoms are also traded for their operands, within a budget.
bool provably_non_negative(const Dim& dim, int& budget) {
  const Bounds bounds = dim.bounds();
  if (bounds.low >= 0) return true;
  if (bounds.high < 0 || dim.polynomial() == nullptr) return false;
  for (const Term& term : dim.polynomial()->terms) {
    if (term.factors.size() != 1 || term.factors.front()->kind == Atom::Kind::symbol) continue;
    if (--budget < 0) return false;
    const Atom& atom = *term.factors.front();
    const Dim rest = dim - sum_of({term});
    const bool positive = term.coefficient > 0;
    if (atom.kind == Atom::Kind::floor_div) {
      // x - k < k * (x / k) <= x, and an integer d is non-negative as soon as k * d > -k.
      const Dim& k = atom.operands[1];
      const Dim extreme = positive ? atom.operands[0] - k + 1 : atom.operands[0];
      if (k.constant() && provably_non_negative(rest * k + extreme * term.coefficient + k - 1, budget)) return true;
      continue;
    }
    const auto holds_for = [&](const Dim& operand) {
      return provably_non_negative(rest + operand * term.coefficient, budget);
    };
    const bool one_will_do = atom.kind == (positive ? Atom::Kind::max : Atom::Kind::min);
    if (one_will_do ? std::ranges::any_of(atom.operands, holds_for) : std::ranges::all_of(atom.operands, holds_for)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Bounds Dim::bounds() const {
  if (!polynomial_) return known_ ? Bounds{constant_, constant_} : Bounds{};
  Bounds sum{0, 0};
  for (const Term& term : polynomial_->terms) {
    Bounds product{term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = multiply(product, bounds_of(*atom));
    sum = add(sum, product);
  }
  return sum;
}

bool provably_equal(const Dim& a, const Dim& b) {
  const Dim difference = a - b;
  const Symbol* first = nullptr;
  difference.any_symbol([&](const Symbol& symbol) { return (first = &symbol) != nullptr; });
  if (first == nullptr) return difference == 0;
  const Symbol quotient{.id = UINT32_MAX};
  for (const std::int64_t period : {2, 4, 8, 12, 32, 64}) {
    const auto holds_for = [&](std::int64_t remainder) {
      const Dim size = Dim(quotient) * period + remainder + first->at_least;
      return difference.substituted([&](const Symbol& symbol) { return &symbol == first ? size : Dim(symbol); }) == 0;
    };
    if (std::ranges::all_of(std::views::iota(std::int64_t{0}, period), holds_for)) return true;
  }
  return false;
}

bool provably_zero_with(const Dim& a, const Dim& b) {
  if (provably_different(a, 0) || a == b || b == 0 || exact_div(b, a).is_known()) return true;
  if (a.polynomial() == nullptr) return false;
  if (provably_at_most(0, b) && provably_at_most(b, a)) return true;
  // A product is 0 only where one of its factors is.
  const std::vector<Term>& terms = a.polynomial()->terms;
  return terms.size() == 1 && std::ranges::all_of(terms.front().factors, [&](const auto& atom) {
           const Dim factor = sum_of({{1, {atom}}});
           return provably_different(factor, 0) || exact_div(b, factor).is_known();
         });
}

bool provably_at_most(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return false;
  if (a.bounds().high <= b.bounds().low) return true;
  if (a.constant() && b.constant()) return false;
  int budget = 12;
  return provably_non_negative(b - a, budget);
}

}  // namespace onnxsmith
