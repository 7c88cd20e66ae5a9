#pragma once

#include <string>
#include <vector>

#include "ir/node.h"

namespace onnxsmith {

struct InferredTypes {
  std::vector<Type> outputs;  // one for each slot
  std::string problem;        // why the node cannot run, if it cannot
};

// Asks libonnx for the output types of a node that has a schema and no subgraphs.
// Symbolic dims that the operator passes on come back as they went in.
InferredTypes infer_with_libonnx(const Node& node);

}  // namespace onnxsmith
