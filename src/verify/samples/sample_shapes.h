#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/model.h"

namespace onnxsmith {

// By the input's name. Where shapes are asked for, a dim of -1 is left open.
using InputShapes = std::map<std::string, Ints>;

// How to size the dynamic dims. The k-th batch dim gets batch + k * batch_step, and the k-th other dim
// extent + k * extent_step.
struct SizePlan {
  std::int64_t batch;
  std::int64_t batch_step;
  std::int64_t extent;
  std::int64_t extent_step;
  size_t unknown_rank = 1;  // for an input that declares none
  // Two dims of one input that share a name get sizes of their own.
  bool parts_namesakes = false;
  // This dim, counted in the order in which they get their sizes, is 0.
  std::optional<size_t> empty_dim;
};

struct SampleShapes {
  SizePlan plan;
  InputShapes shapes;
  size_t free_dims = 0;
  size_t free_extents = 0;  // those of them that are no batch
};

// Shapes for the required inputs that agree with `fixed`. Nothing if they would be invalid.
std::optional<SampleShapes> shapes_for(Model& model, const InputShapes& fixed, const SizePlan& plan);

// Sets of shapes that the model might accept, the most informative and likely first: distinct small sizes, then
// multiples of 32, then common image and audio sizes.
std::vector<SampleShapes> candidate_shapes(Model& model, const InputShapes& fixed);

}  // namespace onnxsmith
