#pragma once

#include "ir/model.h"
#include "onnxsmith/inspect.h"

namespace onnxsmith {

// Fills in the weights of the report: initializers and the tensors of Constant nodes, anywhere in the model, which
// need not be resolved. Without `may_read`, it looks for no duplicates.
void count_weights(Model& model, bool may_read, InspectReport& report);

}  // namespace onnxsmith
