#include "ir/dim.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "ir/polynomial.h"

namespace onnxsmith {
namespace {

bool any_atom(const Dim& dim, const std::function<bool(const Atom&)>& test) {
  if (dim.polynomial() == nullptr) return false;
  for (const Term& term : dim.polynomial()->terms) {
    for (const auto& atom : term.factors) {
      if (test(*atom)) return true;
      if (std::ranges::any_of(atom->operands, [&](const Dim& operand) { return any_atom(operand, test); })) return true;
    }
  }
  return false;
}

// min, max and broadcast ignore order, grouping and repeats.
Dim choice_between(Atom::Kind kind, const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  std::vector<Dim> operands;
  for (const Dim& side : {a, b}) {
    const Atom* atom = sole_atom(side);
    const bool is_nested = atom != nullptr && atom->kind == kind;
    const std::span<const Dim> parts = is_nested ? std::span(atom->operands) : std::span(&side, 1);
    for (const Dim& operand : parts) {
      if (std::ranges::find(operands, operand) == operands.end()) operands.push_back(operand);
    }
  }
  std::ranges::sort(operands, [](const Dim& x, const Dim& y) { return compare(x, y) < 0; });
  return make_atom(kind, std::move(operands));
}

Dim floor_div_by_constant(const Dim& a, std::int64_t divisor) {
  // (k * whole + rest) / k = whole + rest / k
  std::vector<Term> whole;
  std::vector<Term> rest;
  std::int64_t offset = 0;
  std::int64_t common = divisor;
  for (Term& term : terms_of(a)) {
    const std::int64_t remainder = term.coefficient % divisor;
    if (term.factors.empty()) {
      offset = remainder < 0 ? remainder + divisor : remainder;
      whole.push_back({term.coefficient / divisor - (remainder < 0 ? 1 : 0), {}});
    } else if (remainder == 0) {
      whole.push_back({term.coefficient / divisor, std::move(term.factors)});
    } else {
      common = std::gcd(common, term.coefficient);
      rest.push_back(std::move(term));
    }
  }
  if (rest.empty()) return sum_of(std::move(whole));

  const Dim reduced = exact_div(sum_of(std::move(rest)), common);
  const Dim numerator = reduced + offset / common;
  const std::int64_t denominator = divisor / common;
  const Atom* inner = sole_atom(reduced);
  if (inner != nullptr && inner->kind == Atom::Kind::floor_div && inner->operands[1].constant()) {
    // (x / m + c) / k = (x + c * m) / (m * k)
    const Dim& m = inner->operands[1];
    return sum_of(std::move(whole)) + floor_div(inner->operands[0] + m * (offset / common), m * denominator);
  }
  return sum_of(std::move(whole)) + make_atom(Atom::Kind::floor_div, {numerator, denominator});
}

Dim substitute_in(const Atom& atom, const std::function<Dim(const Symbol&)>& replacement) {
  if (atom.kind == Atom::Kind::symbol) return replacement(*atom.symbol);
  Dim result = atom.operands.front().substituted(replacement);
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    const Dim next = atom.operands[i].substituted(replacement);
    switch (atom.kind) {
      case Atom::Kind::min: result = min(result, next); break;
      case Atom::Kind::max: result = max(result, next); break;
      case Atom::Kind::broadcast: result = broadcast(result, next); break;
      default: result = floor_div(result, next);
    }
  }
  return result;
}

std::string to_string(const Atom& atom) {
  if (atom.kind == Atom::Kind::symbol) {
    return atom.symbol->is_placeholder ? "?" + std::to_string(atom.symbol->id) : printable(atom.symbol->name);
  }
  std::vector<std::string> operands;
  operands.reserve(atom.operands.size());
  for (const Dim& operand : atom.operands) operands.push_back(to_string(operand));
  constexpr std::string_view kNames[] = {"", "div", "min", "max", "broadcast"};
  return std::string(kNames[static_cast<int>(atom.kind)]) + "(" + join(operands, ",") + ")";
}

}  // namespace

Dim::Dim(const Symbol& symbol) : Dim(make_atom(Atom::Kind::symbol, {}, &symbol)) {}

const Symbol* Dim::symbol() const {
  const Atom* atom = sole_atom(*this);
  return atom != nullptr ? atom->symbol : nullptr;
}

bool Dim::operator==(const Dim& other) const {
  if (!known_ || !other.known_) return false;
  if (!polynomial_ || !other.polynomial_) return polynomial_ == other.polynomial_ && constant_ == other.constant_;
  return polynomial_->hash == other.polynomial_->hash && compare(*this, other) == 0;
}

std::uint64_t Dim::hash() const { return polynomial_ ? polynomial_->hash : constant_; }

bool Dim::any_symbol(const std::function<bool(const Symbol&)>& test) const {
  return any_atom(*this, [&](const Atom& atom) { return atom.symbol != nullptr && test(*atom.symbol); });
}

bool Dim::has_choice() const {
  return any_atom(
      *this, [](const Atom& atom) { return atom.kind != Atom::Kind::symbol && atom.kind != Atom::Kind::floor_div; });
}

Dim Dim::substituted(const std::function<Dim(const Symbol&)>& replacement) const {
  if (!polynomial_) return *this;
  Dim sum = 0;
  for (const Term& term : polynomial_->terms) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) product = product * substitute_in(*atom, replacement);
    sum = sum + product;
  }
  return sum;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (!a.is_known() || b == 0 || !provably_at_most(0, b)) return {};
  if (const auto divisor = b.constant()) return floor_div_by_constant(a, *divisor);
  const Dim quotient = exact_div(a, b);
  return quotient.is_known() ? quotient : make_atom(Atom::Kind::floor_div, {a, b});
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }

Dim min(const Dim& a, const Dim& b) {
  if (provably_at_most(a, b)) return a;
  return provably_at_most(b, a) ? b : choice_between(Atom::Kind::min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (provably_at_most(b, a)) return a;
  return provably_at_most(a, b) ? b : choice_between(Atom::Kind::max, a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1) return b;
  if (b == 1 || a == b || a.constant()) return a;
  if (b.constant() || provably_less(1, b)) return b;
  if (provably_less(1, a)) return a;
  // min(n, k) with k > 1 is 1 only where n is, so it cannot be stretched to n: they must be equal.
  for (const auto& [whole, capped] : {std::pair(a, b), std::pair(b, a)}) {
    const Atom* atom = sole_atom(capped);
    if (atom != nullptr && atom->kind == Atom::Kind::min && provably_at_most(capped, whole) &&
        std::ranges::all_of(atom->operands, [&](const Dim& cap) { return cap == whole || provably_less(1, cap); })) {
      return whole;
    }
  }
  return choice_between(Atom::Kind::broadcast, a, b);
}

Dim resolved(const Dim& dim) {
  if (dim.polynomial() == nullptr) return dim;
  if (!dim.any_symbol([](const Symbol& symbol) { return symbol.equal_to.is_known(); })) return dim;
  const Dim result = dim.substituted(
      [](const Symbol& symbol) { return symbol.equal_to.is_known() ? resolved(symbol.equal_to) : Dim(symbol); });
  return result.is_known() ? result : dim;
}

std::string to_string(const Dim& dim) {
  if (!dim.is_known()) return "?";
  if (const auto constant = dim.constant()) return std::to_string(*constant);
  std::vector<std::string> terms;
  for (const Term& term : dim.polynomial()->terms) {
    std::vector<std::string> factors;
    if (term.coefficient != 1 || term.factors.empty()) factors.push_back(std::to_string(term.coefficient));
    for (const auto& atom : term.factors) factors.push_back(to_string(*atom));
    terms.push_back(join(factors, "*"));
  }
  return join(terms, "+");
}

}  // namespace onnxsmith
