#pragma once

#include "onnxsmith/options.h"

namespace onnxsmith::cli {

// Asks the Python package, which has started this process, for each error. Empty if it has not.
//
// The request, on stdout, is a line "measure BYTES_OF_NAME DIM...", then the output's name, then the expected and the
// actual elements as doubles. The answer, on stdin, is a line with a number.
MeasureFunction measure_of_caller();

}  // namespace onnxsmith::cli
