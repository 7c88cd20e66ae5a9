#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace onnxsmith {

// What a graph singles out among the elements of an input, and a random draw would never hit.
struct SpecialValues {
  std::vector<std::string> words;  // the keys of encoders and vectorizers
  Ints categories;                 // the same, where they are integers
  std::vector<double> numbers;     // thresholds, bounds, and those that stand for a missing number
  bool meets_trees = false;        // its landmarks are then their very thresholds
  bool may_be_nan = false;
};

// `inputs` are the same input in one or more models.
SpecialValues special_values_of(std::span<const Value* const> inputs);

}  // namespace onnxsmith
