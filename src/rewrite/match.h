#pragma once

#include <optional>
#include <vector>

#include "ir/node.h"

// Questions that many rules ask of a node and its neighbours.
namespace onnxsmith {

// The producer, if one node alone reads the value, once.
const Node* sole_producer(const Value& value);
// The same, if it is an `op`.
const Node* sole_producer(const Value& value, Op op);

struct ConstantOperand {
  const Value& variable;
  const Value& constant;
};
// The constant may be on either side of an operator that commutes, and is on the right of any other.
std::optional<ConstantOperand> constant_operand(const Node& node);

// Whether a constant holds nothing but this number. Large ones are not read.
bool is_filled_with(const Value& value, double number);
// Whether its range proves every element to be 0 or 1.
bool is_mask(const Value& value);
// Equal but for the rounding of a few constants of this type.
bool is_near(double found, double wanted, DType dtype);

// Whether all the numbers are finite once rounded to the type.
bool stay_finite(const std::vector<double>& numbers, DType dtype);

bool provably_same_shape(const Value& a, const Value& b);
// Whether broadcasting `small` against `large` leaves the shape of `large` as it is.
bool broadcasts_into(const Value& small, const Value& large);

}  // namespace onnxsmith
