#pragma once

#include <vector>

#include "ops/operands.h"
#include "rewrite/rewriter.h"

// Emits operators whose operands moved from attributes to inputs, in the form that the model's opset has.
namespace onnxsmith {

// Squeeze, Unsqueeze or a reduction.
const Value& emit_with_axes(Rewriter& rw, Op op, const Value& x, const Ints& axes,
                            std::vector<Attribute> attributes = {});

struct SliceSpec {
  std::int64_t axis;
  std::int64_t start;
  std::int64_t end;
  std::int64_t step = 1;
};
const Value& emit_slice(Rewriter& rw, const Value& x, const std::vector<SliceSpec>& slices);

const Node& emit_split(Rewriter& rw, const Value& x, std::int64_t axis, const Ints& sizes);
const Value& emit_clip(Rewriter& rw, const Value& x, ClipBounds bounds);
// A Pad like `original`, of another input by other amounts.
const Value& emit_pad_like(Rewriter& rw, const Node& original, const Value& x, const Ints& pads);

const Value& emit_scalar(Rewriter& rw, DType dtype, double number);

// The value itself if it has the type.
const Value& emit_cast(Rewriter& rw, const Value& x, DType dtype);

// An operand for each input of the node.
inline Operands operands_of(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }
Operands with_operand(const Node& node, size_t slot, const Value* operand);

}  // namespace onnxsmith
