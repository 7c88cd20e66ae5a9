#pragma once

#include "format/read_notes.h"
#include "infer/inferrer.h"
#include "rewrite/journal.h"

namespace onnxsmith {

// The whole repair phase. It leaves the model sorted, resolved and inferred. Throws input errors.
void repair(Model& model, const ReadNotes& notes, Inferrer& inferrer, Journal& journal);

}  // namespace onnxsmith
