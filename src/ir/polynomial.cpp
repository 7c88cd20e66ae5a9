#include "ir/polynomial.h"

#include <algorithm>

#include "base/checked.h"
#include "base/hash.h"

namespace onnxsmith {
namespace {

constexpr size_t kMaxWeight = 96;

using AtomPointer = std::shared_ptr<const Atom>;

bool atom_precedes(const AtomPointer& a, const AtomPointer& b) { return compare(*a, *b) < 0; }

template <class Item, class Compare>
std::strong_ordering compare_lists(const std::vector<Item>& a, const std::vector<Item>& b, Compare compare_items) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), compare_items);
}

std::strong_ordering compare_factors(const Term& a, const Term& b) {
  return compare_lists(a.factors, b.factors,
                       [](const AtomPointer& x, const AtomPointer& y) { return compare(*x, *y); });
}

}  // namespace

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Atom::Kind::symbol) return a.symbol->id <=> b.symbol->id;
  return compare_lists(a.operands, b.operands, [](const Dim& x, const Dim& y) { return compare(x, y); });
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  const Polynomial* p = a.polynomial();
  const Polynomial* q = b.polynomial();
  if (p == q || p == nullptr || q == nullptr) return a.constant() <=> b.constant();
  return compare_lists(p->terms, q->terms, [](const Term& x, const Term& y) {
    const std::strong_ordering order = compare_factors(x, y);
    return order != 0 ? order : x.coefficient <=> y.coefficient;
  });
}

std::vector<Term> terms_of(const Dim& dim) {
  if (dim.polynomial() != nullptr) return dim.polynomial()->terms;
  return dim == 0 ? std::vector<Term>{} : std::vector<Term>{{*dim.constant(), {}}};
}

Dim sum_of(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  Polynomial sum;
  for (Term& term : terms) {
    if (sum.terms.empty() || compare_factors(sum.terms.back(), term) != 0) {
      sum.terms.push_back(std::move(term));
    } else if (const auto coefficient = checked_add(sum.terms.back().coefficient, term.coefficient)) {
      sum.terms.back().coefficient = *coefficient;
    } else {
      return {};
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return 0;
  if (sum.terms.front().factors.empty()) return sum.terms.front().coefficient;

  for (const Term& term : sum.terms) {
    // Keeps every coefficient negatable.
    if (term.coefficient == std::numeric_limits<std::int64_t>::min()) return {};
    sum.hash = hash_mix(sum.hash, term.coefficient);
    for (const AtomPointer& atom : term.factors) {
      sum.hash = hash_mix(sum.hash, atom->hash);
      sum.weight += atom->weight;
    }
  }
  return sum.weight <= kMaxWeight ? Dim(std::make_shared<const Polynomial>(std::move(sum))) : Dim();
}

Dim make_atom(Atom::Kind kind, std::vector<Dim> operands, const Symbol* symbol) {
  Atom atom{kind, symbol, std::move(operands)};
  atom.hash = hash_mix(static_cast<std::uint64_t>(kind), symbol != nullptr ? symbol->id : 0);
  for (const Dim& operand : atom.operands) {
    if (!operand.is_known()) return {};
    atom.hash = hash_mix(atom.hash, operand.hash());
    atom.weight += operand.polynomial() != nullptr ? operand.polynomial()->weight : 0;
  }
  return sum_of({{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

const Atom* sole_atom(const Dim& dim) {
  const Polynomial* polynomial = dim.polynomial();
  if (polynomial == nullptr || polynomial->terms.size() != 1) return nullptr;
  const Term& term = polynomial->terms.front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (a == 0 || b == 0) return a == 0 ? b : a;
  if (a.constant() && b.constant()) {
    const auto sum = checked_add(*a.constant(), *b.constant());
    return sum ? Dim(*sum) : Dim();
  }
  std::vector<Term> terms = terms_of(a);
  for (Term& term : terms_of(b)) terms.push_back(std::move(term));
  return sum_of(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a == b ? 0 : a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.constant() && b.constant()) {
    const auto product = checked_multiply(*a.constant(), *b.constant());
    return product ? Dim(*product) : Dim();
  }
  std::vector<Term> terms;
  const std::vector<Term> right = terms_of(b);
  for (const Term& x : terms_of(a)) {
    for (const Term& y : right) {
      const auto coefficient = checked_multiply(x.coefficient, y.coefficient);
      if (!coefficient) return {};
      terms.push_back({*coefficient, {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(terms.back().factors), atom_precedes);
    }
  }
  return sum_of(std::move(terms));
}

Dim exact_div(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known() || b == 0) return {};
  if (b == 1 || b == -1) return a * b;
  const Term divisor = terms_of(b).front();
  Dim quotient = 0;
  Dim rest = a;
  for (size_t steps = 0; rest.is_known() && rest != 0 && steps < kMaxWeight; ++steps) {
    const Term leading = terms_of(rest).front();
    if (!std::ranges::includes(leading.factors, divisor.factors, atom_precedes)) return {};
    if (leading.coefficient % divisor.coefficient != 0) return {};
    Term part{leading.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(part.factors), atom_precedes);
    const Dim step = sum_of({std::move(part)});
    quotient = quotient + step;
    rest = rest - step * b;
  }
  return rest == 0 ? quotient : Dim();
}

}  // namespace onnxsmith
