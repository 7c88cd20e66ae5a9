#pragma once

#include "infer/inferrer.h"
#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kLiftConstants{"lift-constants", "a Constant node becomes an initializer"};
inline constexpr RuleInfo kMergeWeights{"merge-weights", "identical weights are stored once, across subgraphs too"};
inline constexpr RuleInfo kShareTransposedWeights{
    "share-transposed-weights",
    "a matrix of 4,096 elements or more that is the transpose of another becomes a Transpose of it", Fidelity::exact,
    Phase::share};

// Quantised kernels and unknown operators may need their weights as initializers.
bool may_be_computed(const Value& weight);

void lift_constants(Model& model, Journal& journal);
void merge_weights(Model& model, Journal& journal);

// After all folding, which would undo it.
void share_transposed_weights(Model& model, Inferrer& inferrer, Journal& journal);

}  // namespace onnxsmith
