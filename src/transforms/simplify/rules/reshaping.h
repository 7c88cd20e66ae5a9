#pragma once

#include "rewrite/rewriter.h"

// What several families need to know and do about reshaping.
namespace onnxsmith {

// A reshaping operator, or a Transpose that moves only dims of 1.
bool only_reshapes(const Node& node);

// x in another shape: itself, or one Squeeze, Unsqueeze or Reshape with constant operands. Null if none can do it.
const Value* emit_reshaped(Rewriter& rw, const Value& x, const Shape& shape);

}  // namespace onnxsmith
