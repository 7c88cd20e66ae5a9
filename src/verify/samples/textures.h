#pragma once

#include <random>

#include "tensor/tensor.h"

namespace onnxsmith {

// Random numbers that are the same on every machine. The standard fixes what its engines give, but not what its
// distributions make of that.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t operator()() { return engine_(); }
  // From [0, 1).
  double unit() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double signed_unit() { return 2 * unit() - 1; }

 private:
  std::mt19937_64 engine_;
};

// Both give a number from [0, 1) for each element.
std::vector<double> white_noise(const Ints& shape, Dice& dice);
// Pooling averages white noise away, so deep layers see much the same in every sample of it. This has waves and edges
// along each long axis, as pictures do, and loud and quiet stretches along a very long one, as sound does.
std::vector<double> waves(const Ints& shape, Dice& dice);

}  // namespace onnxsmith
