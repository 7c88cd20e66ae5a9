#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// Copies the nodes and initializers of `source` into `target`, before `before`, under fresh names that start with
// `prefix`. `arguments` stand in for the inputs of `source`; values that it captures are read as they are. With a
// `call`, attributes that refer to the function's own are bound. Returns the counterparts of the outputs.
std::vector<Value*> clone_into(const Graph& source, Graph& target, Node* before, std::span<Value* const> arguments,
                               std::string_view prefix, const Node* call = nullptr);

}  // namespace onnxsmith
