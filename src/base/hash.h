#pragma once

#include <cstdint>
#include <string_view>

namespace onnxsmith {

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

inline std::uint64_t hash_mix(std::uint64_t seed, std::uint64_t value) {
  const std::uint64_t mixed = (seed ^ (seed >> 29) ^ value) * 0x9e3779b97f4a7c15ULL + 1;
  return mixed ^ (mixed >> 32);
}

}  // namespace onnxsmith
