#pragma once

#include "runtime/worker/failure.h"

namespace onnxsmith {

// The one place that knows how OpenVINO words its failures.
Wording openvino_wording();

}  // namespace onnxsmith
