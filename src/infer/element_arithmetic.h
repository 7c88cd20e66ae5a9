#pragma once

#include <span>

#include "ir/node.h"

// What elementwise operators make of symbolic numbers. The result is unknown wherever it cannot be told exactly.
namespace onnxsmith {

// The denominator is 1 but for floats. Unless it is a power of two, the float was rounded, and only what rounds it
// further, to a whole number, can be followed.
struct Fraction {
  Dim numerator;
  std::int64_t denominator = 1;
};

// One operand for each input of the node.
Fraction compute_element(const Node& node, std::span<const Fraction> operands);
Fraction reduce_elements(Op op, std::span<const Fraction> elements);

// Whether its own coefficients are small enough that only a huge size could take it out of a narrow type's range.
bool has_modest_numbers(const Dim& dim);

}  // namespace onnxsmith
