#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "support/vector_targets.h"
#include "tensor/identity.h"
#include "tensor/kernels.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

std::string random_bytes(size_t size) {
  std::mt19937 engine(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(engine());
  return bytes;
}

std::string transposed_plainly(const std::string& bytes, size_t rows, size_t columns, size_t width) {
  std::string result = bytes;
  for (size_t i = 0; i < rows * columns; ++i)
    bytes.copy(&result[(i % columns * rows + i / columns) * width], width, i * width);
  return result;
}

TEST(Kernels, EqualBytesSeesEveryPosition) {
  on_every_vector_target([] {
    const std::string bytes = random_bytes(301);
    EXPECT_TRUE(equal_bytes(bytes, std::string(bytes)));
    for (size_t i = 0; i < bytes.size(); ++i) {
      std::string other = bytes;
      other[i] ^= 0x40;
      EXPECT_FALSE(equal_bytes(bytes, other)) << i;
    }
  });
}

TEST(Kernels, TransposeAgreesWithAPlainLoop) {
  on_every_vector_target([] {
    for (const DType dtype : {DType::uint8, DType::float16, DType::float32, DType::int64}) {
      for (const auto& [rows, columns] : {std::pair(1, 1), {3, 17}, {32, 16}, {259, 515}}) {
        const std::string bytes = random_bytes(byte_width(dtype) * rows * columns);
        std::string turned = transposed_plainly(bytes, rows, columns, byte_width(dtype));
        const Tensor matrix(dtype, {rows, columns}, bytes);
        EXPECT_TRUE(transposed(matrix).bytes() == turned);
        EXPECT_TRUE(is_transpose_of(matrix, Tensor(dtype, {columns, rows}, turned)));
        turned.back() ^= 1;
        EXPECT_FALSE(is_transpose_of(matrix, Tensor(dtype, {columns, rows}, turned)));
      }
    }
  });
}

TEST(Recipes, AnyRangeOfATransposeCanBeRead) {
  const std::string bytes = random_bytes(35);
  const Tensor recipe = transposed(Tensor(DType::uint8, {5, 7}, bytes));
  std::string scratch;
  for (size_t offset = 0; offset < 35; ++offset) {
    for (size_t size = 0; offset + size <= 35; ++size) {
      EXPECT_EQ(recipe.view(offset, size, scratch), transposed_plainly(bytes, 5, 7, 1).substr(offset, size));
    }
  }
}

TEST(Recipes, MatricesOfSeveralBandsAreTransposedAndCompared) {
  const std::string bytes = random_bytes(size_t{4} * 2900 * 2300);
  std::string turned = transposed_plainly(bytes, 2900, 2300, 4);
  const Tensor matrix(DType::float32, {2900, 2300}, bytes);
  ASSERT_LT(rows_per_band(matrix), 2900U);
  EXPECT_TRUE(identical(transposed(matrix), Tensor(DType::float32, {2300, 2900}, turned)));
  EXPECT_TRUE(is_transpose_of(matrix, Tensor(DType::float32, {2300, 2900}, turned)));
  turned.back() ^= 1;
  EXPECT_FALSE(is_transpose_of(matrix, Tensor(DType::float32, {2300, 2900}, turned)));
}

TEST(HalfFloats, EveryPatternRoundTripsAndTiesGoToEven) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (std::uint16_t bits = 0; std::isfinite(decode_half(dtype, bits + 1)); ++bits) {
      ASSERT_EQ(encode_half(dtype, -decode_half(dtype, bits)), bits | 0x8000);
      ASSERT_EQ(encode_half(dtype, (decode_half(dtype, bits) + decode_half(dtype, bits + 1)) / 2), bits + bits % 2);
    }
  }
  EXPECT_EQ(rounded_to(DType::float16, 65519), 65504);
  EXPECT_EQ(rounded_to(DType::float16, 65520), INFINITY);
  EXPECT_EQ(rounded_to(DType::bfloat16, 259), 260);
}

}  // namespace
}  // namespace onnxsmith
