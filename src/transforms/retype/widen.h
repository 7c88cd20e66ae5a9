#pragma once

#include "rewrite/context.h"
#include "transforms/retype/retype.h"

namespace onnxsmith {

// Types are chosen for each use, and a function's body cannot differ between its calls. So this inlines the functions,
// and deduces what it can of the results of unknown operators.
void prepare_for_retyping(Context& context);

// From every 16-bit float to float32, in all nodes.
Retyping widening();

// Makes a model with 16-bit floats one that a CPU runs faithfully: in float32, `with_rounding` after every operator.
void widen_for_running(Model& model, bool with_rounding);

}  // namespace onnxsmith
