#pragma once

#include <memory>

#include "ir/model.h"

namespace onnxsmith {

// A model that no later work can tell from this one: it has the same ids, names, taken names, order of uses and
// knowledge of its sizes. The two share the bytes of their tensors, and nothing that can change.
std::unique_ptr<Model> clone(const Model& model);

}  // namespace onnxsmith
