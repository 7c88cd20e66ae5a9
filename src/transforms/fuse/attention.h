#pragma once

#include "rewrite/rewriter.h"

// What the files that fuse attention share.
namespace onnxsmith::attention {

enum Axis : size_t { kBatch, kHeads, kLength, kWidth };

inline const Ints kSwapHeadsAndLength{0, 2, 1, 3};

inline const Dim& size_of(const Value& value, size_t axis) { return (*value.shape())[axis]; }

// Softmax(scale * query * keys + masks) * values. Several heads of the query may share one of the keys and values.
struct Formula {
  const Value* query = nullptr;
  const Value* keys = nullptr;
  bool are_keys_turned = false;  // [batch, heads, width, length]
  const Value* values = nullptr;
  Operands masks;
  float scale = 1;
  bool guards_against_nan = false;
};

// Takes the factors that are single numbers off a value of four axes, and returns what is left.
const Value& unscaled(const Value& value, double& scale, std::int64_t& nodes);

const Value& emit_standard(const Formula& formula, Rewriter& rw);
Outcome replace_by_runtime_operator(const Node& root, const Formula& formula, Rewriter& rw);

// Each lets a fused attention do the work of its neighbours. The first has the Reshape after it as its root.
Outcome take_in_head_layout(const Node& join, Rewriter& rw);
Outcome take_in_scales_or_cache(const Node& attention, Rewriter& rw);
Outcome take_in_key_layout(const Node& multi_head_attention, Rewriter& rw);

}  // namespace onnxsmith::attention
