#pragma once

#include <string_view>

#include "runtime/worker/backend.h"

namespace onnxsmith {

// From the text of one of ONNX Runtime's profiles.
std::vector<NodeTime> node_times_in(std::string_view profile);

}  // namespace onnxsmith
