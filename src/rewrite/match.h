#pragma once

#include <optional>
#include <vector>

#include "ir/node.h"

// Recognises patterns, whatever order and grouping an exporter gave their operands.
namespace onnxsmith {

// The producer, if one node alone reads the value, once.
const Node* sole_producer(const Value& value);
// The same, if it is an `op`.
const Node* sole_producer(const Value& value, Op op);

// The input of a binary node that is not `operand`; null if `operand` is neither.
const Value* other_operand(const Node& node, const Value& operand);

struct ConstantOperand {
  const Value& variable;
  const Value& constant;
};
// For Add and Mul on either side, for other binary operators on the right.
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

// The nodes of a matched pattern.
class Pattern {
 public:
  explicit Pattern(const Node& root) : nodes_{&root} {}

  // The producer if it is an `op`, which then belongs to the pattern.
  const Node* take(const Value* value, Op op);
  // Whether only the root's result is read from outside.
  bool is_self_contained() const;
  bool has_only_scalar_constants() const;
  std::int64_t size() const { return std::ssize(nodes_); }

 private:
  std::vector<const Node*> nodes_;
};

// coefficient * factors[0] * factors[1] ...
struct Product {
  double coefficient = 1;
  std::vector<const Value*> factors;
};
// Reads a float value as a product, through the Mul nodes, and the Div nodes by a number, that serve it alone.
Product as_product(const Value& value, Pattern& pattern);

}  // namespace onnxsmith
