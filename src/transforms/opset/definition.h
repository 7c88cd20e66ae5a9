#pragma once

#include <memory>

#include "ir/model.h"

namespace onnxsmith {

// The function that defines the node's operator, as an inferred model of its own. It has an input and an output for
// each that the node has. Null if there is none or, with `at_own_opset`, none in the operators of the node's opset.
std::unique_ptr<Model> definition_of(const Node& node, bool at_own_opset);

}  // namespace onnxsmith
