#include "ir/dim.h"

#include <gtest/gtest.h>

#include <random>

namespace onnxsmith {
namespace {

const Symbol kN{.id = 0, .name = "n", .is_placeholder = false};
const Symbol kM{.id = 1, .name = "m", .is_placeholder = false};

TEST(Dim, EqualExpressionsHaveOneForm) {
  const Dim n(kN);
  const Dim m(kM);
  EXPECT_TRUE((n + m) * (n - m) == n * n - m * m);
  EXPECT_TRUE(exact_div((n + m) * n * 6, (m + n) * 2) == n * 3);
  EXPECT_TRUE(floor_div(floor_div(n + 1, 2) + 1, 2) == floor_div(n + 3, 4));
  EXPECT_TRUE(provably_equal(floor_div(n, 2) + ceil_div(n, 2), n));
  EXPECT_TRUE(min(n, n + m) == n);
  EXPECT_TRUE(broadcast(n, broadcast(m, n)) == broadcast(m, n));
  EXPECT_TRUE(provably_at_most(floor_div(n, 2), n));
}

TEST(Dim, WhatCannotBeProvedIsNot) {
  const Dim n(kN);
  EXPECT_FALSE(Dim() == Dim());
  EXPECT_FALSE(floor_div(n, 2) * 2 == n);
  EXPECT_FALSE(provably_less(0, n));
  EXPECT_FALSE(floor_div(n, n - 5).is_known());
  EXPECT_FALSE((Dim(INT64_MAX) + 1).is_known());
  EXPECT_FALSE((n * INT64_MAX * 2).is_known());
}

// A random expression, with its value at (n, m) worked out plainly.
std::pair<Dim, std::int64_t> random_expression(std::mt19937& engine, int depth, std::int64_t n, std::int64_t m) {
  const std::int64_t small = static_cast<std::int64_t>(engine() % 9) - 2;
  const unsigned choice = engine() % (depth == 0 ? 3 : 9);
  if (choice < 3)
    return choice == 0 ? std::pair(Dim(kN), n) : choice == 1 ? std::pair(Dim(kM), m) : std::pair(Dim(small), small);
  const auto [a, x] = random_expression(engine, depth - 1, n, m);
  const auto [b, y] = random_expression(engine, depth - 1, n, m);
  const std::int64_t divisor = small + 3;
  switch (choice) {
    case 3: return {a + b, x + y};
    case 4: return {a - b, x - y};
    case 5: return {a * b, x * y};
    case 6: return {min(a, b), std::min(x, y)};
    case 7: return {max(a, b), std::max(x, y)};
    default: return {floor_div(a, divisor), (x - (x % divisor + divisor) % divisor) / divisor};
  }
}

TEST(Dim, SimplificationsBoundsAndProofsAgreeWithArithmetic) {
  std::mt19937 engine(1);
  for (int i = 0; i < 30000; ++i) {
    const auto n = static_cast<std::int64_t>(engine() % 12);
    const auto m = static_cast<std::int64_t>(engine() % 12);
    const auto [a, x] = random_expression(engine, 3, n, m);
    const auto [b, y] = random_expression(engine, 2, n, m);
    if (!a.is_known()) continue;
    ASSERT_EQ(a.substituted([&](const Symbol& symbol) { return Dim(symbol.id == 0 ? n : m); }).constant(), x)
        << to_string(a);
    ASSERT_TRUE(a.bounds().low <= x && x <= a.bounds().high) << to_string(a);
    ASSERT_TRUE(x == y || i % 10 != 0 || !provably_equal(a, b)) << to_string(a) << " == " << to_string(b);
    ASSERT_TRUE(x <= y || !provably_at_most(a, b)) << to_string(a) << " <= " << to_string(b);
  }
}

}  // namespace
}  // namespace onnxsmith
