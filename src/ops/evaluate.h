#pragma once

#include <optional>
#include <span>

#include "ir/node.h"

// Computes operators without a runtime: data movement of any size, as recipes, and exactly specified arithmetic on
// small tensors. The node must be inferred.
namespace onnxsmith {

// Whether its results are recipes, which cost no memory whatever their size.
bool evaluates_lazily(const Node& node);

// `inputs` has the data for each slot, or null for an omitted one. Nothing if this takes a runtime.
std::optional<Tensor> evaluate(const Node& node, size_t output, std::span<const Tensor* const> inputs);

}  // namespace onnxsmith
