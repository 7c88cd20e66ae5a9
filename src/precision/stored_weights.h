#pragma once

#include <functional>

#include "ir/model.h"

namespace onnxsmith {

// The fewest elements for which a weight is worth a Cast, which takes about 256 bytes. Where most of the model computes
// in 16 bits, the small weights of the rest are not worth the nodes.
inline constexpr std::uint64_t kSmallestStoredAlone = 128;
inline constexpr std::uint64_t kSmallestStoredAmongHalves = 2048;

// Whether it reads a float32 constant of the latter size.
bool has_large_weight(const Node& node);

// Stores in 16 bits, behind a Cast, each float32 constant of at least that many elements whose readers all allow it.
void store_in_half(Model& model, DType half, std::uint64_t smallest, const std::function<bool(const Node&)>& allows);

}  // namespace onnxsmith
