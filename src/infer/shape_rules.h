#pragma once

#include <optional>
#include <vector>

#include "infer/facts.h"
#include "ir/node.h"

// Symbolic output shapes, for the operators that real exports use. libonnx answers for the others.
namespace onnxsmith {

// Gives nothing where even the rank is unknown, and an unknown Dim for each size that is.
using ShapeRule = std::optional<Shape> (*)(const Node& node, size_t output, Facts& facts);

struct ShapeRuleEntry {
  std::vector<Op> ops;
  ShapeRule rule;
};

// Null for an operator that has none.
ShapeRule shape_rule_for(Op op);

// The families, one a file.
std::vector<ShapeRuleEntry> arithmetic_shape_rules();
std::vector<ShapeRuleEntry> movement_shape_rules();
std::vector<ShapeRuleEntry> window_shape_rules();

// A Split can have thousands of outputs, so they are worked out together.
std::vector<std::optional<Shape>> split_shapes(const Node& node);

Shape broadcast_shapes(const Shape& a, const Shape& b, Facts& facts);
// As MatMul gives it.
std::optional<Shape> product_shape(const Shape& a, const Shape& b, Facts& facts);

}  // namespace onnxsmith
