#pragma once

#include "format/read_notes.h"
#include "rewrite/pass.h"

namespace onnxsmith {

// The whole repair phase. It leaves the model sorted, resolved and inferred, and throws input errors.
// The notes must outlive the pass.
Pass repair(const ReadNotes& notes);

}  // namespace onnxsmith
