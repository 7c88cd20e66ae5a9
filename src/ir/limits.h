#pragma once

#include <cstddef>

// What a model may hold. Each is far above any real model, and bounds recursion or memory on a damaged one.
namespace onnxsmith {

inline constexpr size_t kMaxNesting = 100;  // of subgraphs, of function calls, and of types
inline constexpr size_t kMaxRank = 64;
inline constexpr size_t kMaxNodes = 5'000'000;

}  // namespace onnxsmith
