#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kLiftConstants{"lift-constants", "a Constant node becomes an initializer"};
inline constexpr RuleInfo kMergeWeights =
    reading_weights({"merge-weights", "identical weights are stored once, across subgraphs too"});
inline constexpr RuleInfo kShareTransposedWeights =
    reading_weights({"share-transposed-weights",
                     "a matrix of 4,096 elements or more that is the transpose of another becomes a Transpose of it",
                     Fidelity::exact, Phase::share});

// Quantised kernels and unknown operators may need their weights as initializers.
bool may_be_computed(const Value& weight);

void lift_constants(Context& context);
void merge_weights(Context& context);

// After all folding, which would undo it.
void share_transposed_weights(Context& context, bool at_any_saving);

}  // namespace onnxsmith
