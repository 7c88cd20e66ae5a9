#pragma once

#include <optional>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// Ascending numbers, at least two. A feature is drawn from between two neighbours.
using Landmarks = std::vector<double>;

// The numbers that the graph expects in an input.
struct InputScale {
  std::vector<Landmarks> features;  // one for each index along `axis`, or one for all
  size_t axis = 0;
  // It rests on weights that are too small for anything else, and training leaves such weights on dead features too.
  bool is_guess = false;
};

// From what the graph does to the input first: a division, a mean that is taken off, thresholds, centres or a
// quantization. Nothing if that says nothing beyond [-1, 1).
// `other` is the same input in a model that this one is compared with. Its graph is read too, and the bounds at which
// either clips are passed, since only one of them may do so.
std::optional<InputScale> scale_of(const Value& input, const Value* other = nullptr);

}  // namespace onnxsmith
