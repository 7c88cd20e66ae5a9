#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

using InputShapes = std::map<std::string, Ints>;

// Sets of shapes for the required inputs that the model might accept, the most informative and likely first: distinct
// small sizes, then multiples of 32, then common image and audio sizes. All agree with `fixed`.
std::vector<InputShapes> candidate_shapes(Model& model, const InputShapes& fixed);

}  // namespace onnxsmith
