#pragma once

#include <string>

#include "ir/model.h"

namespace onnxsmith {

// Whether the standard defines the node's operator by a function.
bool has_definition(const Node& node);

// That function for this node's attributes and input types, as a binary model with the node's inputs and outputs,
// omitted ones left out. Empty if there is none.
std::string encode_definition(const Node& node);

}  // namespace onnxsmith
