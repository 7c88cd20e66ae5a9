#pragma once

#include <vector>

#include "rewrite/rewriter.h"
#include "transforms/expand/expr.h"

namespace onnxsmith {

// Rules that turn a formula into the operator that it spells out, one family a file.
std::vector<Rule> activation_rules();
std::vector<Rule> normalization_rules();
std::vector<Rule> attention_rules();
std::vector<Rule> rotary_embedding_rules();

// As dim_of, but read from an earlier value of the same size there, so that this one gains no reader and can be fused.
Expr dim_from_source(const Value& value, size_t axis);

// Replaces the root by what `standard` emits, or by what `runtime` emits where the opset or the target lacks `op` and
// operators of com.microsoft may be used.
Outcome fuse_into(const Node& root, Rewriter& rw, Op op, std::int64_t nodes_saved,
                  const std::function<const Value&()>& standard, const std::function<Outcome()>& runtime);

}  // namespace onnxsmith
