#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/node.h"

namespace onnxsmith {

// The terms of an Einsum, without spaces and with their ellipses. They are not checked against the node's inputs.
struct Equation {
  std::vector<std::string> operands;
  std::string result;  // if it is not explicit: an ellipsis, then the labels that occur once, in order
  bool is_explicit = false;
};

Equation parse_equation(std::string text);
Equation equation_of(const Node& node);
// The same with one label for each axis: those under an ellipsis get digits, counted from the last. Nothing where a
// rank is unknown or does not fit.
std::optional<Equation> axis_labels_of(const Node& node);

}  // namespace onnxsmith
