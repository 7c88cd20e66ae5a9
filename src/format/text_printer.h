#pragma once

#include <string>

#include "ir/model.h"

namespace onnxsmith {

struct PrintedModel {
  std::string text;
  // The syntax has no place for the doc strings and metadata of nodes and values.
  bool dropped_notes = false;
};

// ONNX text syntax, with every digit that a number needs; libonnx's own printer keeps six.
// Throws an output error for what the syntax cannot express.
PrintedModel print_model(Model& model);

}  // namespace onnxsmith
