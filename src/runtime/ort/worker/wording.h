#pragma once

#include "runtime/worker/failure.h"

namespace onnxsmith {

// The one place that knows how ONNX Runtime words its failures.
Wording ort_wording();

}  // namespace onnxsmith
