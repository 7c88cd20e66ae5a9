#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/dim.h"

// The normal form of a Dim: a sum of products of atoms. For the files that implement Dim.
namespace onnxsmith {

struct Atom {
  enum class Kind { symbol, floor_div, min, max, broadcast };

  Kind kind = Kind::symbol;
  const Symbol* symbol = nullptr;
  std::vector<Dim> operands;
  std::uint64_t hash = 0;
  size_t weight = 1;  // how many atoms it holds, itself included
};

struct Term {
  std::int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;  // sorted
};

struct Polynomial {
  std::vector<Term> terms;  // in graded lexicographic order, which long division relies on
  std::uint64_t hash = 0;
  size_t weight = 0;
};

std::strong_ordering compare(const Dim& a, const Dim& b);
std::strong_ordering compare(const Atom& a, const Atom& b);

// Of a known Dim.
std::vector<Term> terms_of(const Dim& dim);
// The sum of the terms, which may come in any order.
Dim sum_of(std::vector<Term> terms);
Dim make_atom(Atom::Kind kind, std::vector<Dim> operands, const Symbol* symbol = nullptr);
// The atom, if the Dim is one and nothing more.
const Atom* sole_atom(const Dim& dim);

}  // namespace onnxsmith
