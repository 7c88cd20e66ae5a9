#include "tensor/float_kernels.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "support/vector_targets.h"

namespace onnxsmith {
namespace {

template <class Element>
const char* bytes_of(const std::vector<Element>& elements) {
  return reinterpret_cast<const char*>(elements.data());
}

TEST(FloatKernels, WideningAgreesWithTheScalarReferenceOnEveryPattern) {
  std::vector<std::uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  on_every_vector_target([&] {
    for (const DType half : {DType::float16, DType::bfloat16}) {
      std::vector<float> wide(patterns.size());
      widen_floats(half, bytes_of(patterns), patterns.size(), reinterpret_cast<char*>(wide.data()));
      for (const std::uint16_t bits : patterns) {
        const auto expected = static_cast<float>(decode_half(half, bits));
        ASSERT_TRUE(std::isnan(expected) ? std::isnan(wide[bits])
                                         : std::bit_cast<int>(wide[bits]) == std::bit_cast<int>(expected))
            << bits;
      }
    }
  });
}

TEST(FloatKernels, ScalingRoundsOnceAtAnyAddress) {
  const std::vector<float> numbers{1, -3.3F, 1e-40F, 3e38F, -3e38F, 0.1F, -0.0F, 7, 1e-3F, INFINITY, 5.5F};
  const std::string shifted = " " + std::string(bytes_of(numbers), 4 * numbers.size());
  on_every_vector_target([&] {
    for (const double factor : {1.0 / 3, 2.000000001}) {
      std::vector<float> results(numbers.size());
      scale_floats(&shifted[1], numbers.size(), factor, reinterpret_cast<char*>(results.data()));
      for (size_t i = 0; i < numbers.size(); ++i)
        ASSERT_EQ(std::bit_cast<int>(results[i]), std::bit_cast<int>(static_cast<float>(numbers[i] * factor))) << i;
    }
  });
}

TEST(FloatKernels, NarrowingAgreesOnEveryValueAndAroundEveryTie) {
  for (const DType half : {DType::float16, DType::bfloat16}) {
    std::vector<float> numbers{NAN,
                               INFINITY,
                               -INFINITY,
                               65520,
                               std::nextafter(65520.0F, 0.0F),
                               3.4e38F,
                               1e-45F,
                               std::bit_cast<float>(0x7f800001)};
    for (int bits = 0; bits < 65535; ++bits) {
      const double value = decode_half(half, bits);
      const auto tie = static_cast<float>((value + decode_half(half, bits + 1)) / 2);
      numbers.insert(numbers.end(),
                     {static_cast<float>(value), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, tie * 2)});
    }
    on_every_vector_target([&] {
      std::vector<std::uint16_t> narrow(numbers.size());
      narrow_floats(half, bytes_of(numbers), numbers.size(), reinterpret_cast<char*>(narrow.data()));
      for (size_t i = 0; i < numbers.size(); ++i) ASSERT_EQ(narrow[i], encode_half(half, numbers[i])) << numbers[i];
    });
  }
}

TEST(FloatKernels, TheLargestMagnitudeIsFoundAnywhereAndIsFinite) {
  on_every_vector_target([] {
    for (const size_t position : {2, 1023, 1024, 2050}) {
      std::vector<float> numbers(2051, 1);
      numbers[0] = NAN;
      numbers[1] = -INFINITY;
      numbers[position] = -7;
      EXPECT_EQ(largest_magnitude(bytes_of(numbers), numbers.size()), 7);
    }
  });
}

}  // namespace
}  // namespace onnxsmith
