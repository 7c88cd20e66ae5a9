#include "runtime/engine.h"

#include <algorithm>

#include "platform/system.h"

namespace onnxsmith {

RuntimeBudget RuntimeBudget::for_model(std::uint64_t bytes, std::uint64_t nodes) {
  // A small model can need much: the runtime unfolds a convolution's input, for one.
  const std::uint64_t base_memory = std::min(std::uint64_t{8} << 30, available_memory() / 2);
  constexpr std::uint64_t kMemoryPerNode = 16 << 10;
  const auto time = std::chrono::seconds(60 + bytes / 10'000'000 + nodes / 500);
  return {time, std::min(base_memory + 4 * bytes + kMemoryPerNode * nodes, available_memory() / 10 * 9 + bytes)};
}

}  // namespace onnxsmith
