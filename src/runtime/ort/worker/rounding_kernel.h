#pragma once

#include <cstdint>

#include "runtime/rounding.h"

struct OrtCustomOp;

namespace onnxsmith {

// The operator of runtime/rounding.h, for that version of the C API. There is one in a process, and its kernels write
// to the magnitudes of the last call.
const OrtCustomOp& rounding_operator(std::uint32_t api_version, Magnitudes& magnitudes);

}  // namespace onnxsmith
