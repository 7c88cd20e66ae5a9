#include "precision/sensitivity.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace onnxsmith {
namespace {

TEST(Sensitivity, AFewFaultyNodesAreFoundInABoundedNumberOfRuns) {
  int runs = 0;
  const std::vector<bool> kept = *choose_sensitive_nodes(
      std::vector<double>(2000, 1), 0.01,
      [&](const std::vector<bool>& flags) {
        ++runs;
        return !flags[1700] ? INFINITY : !flags[123] ? 0.5 : 0.001;
      },
      37);
  EXPECT_TRUE(kept[123] && kept[1700]);
  EXPECT_LE(std::ranges::count(kept, true), 80);
  EXPECT_LE(runs, 49);
}

TEST(Sensitivity, WithinTheToleranceNothingIsKeptAndBeyondHelpNothingIsFound) {
  const std::vector<double> costs(50, 1);
  EXPECT_EQ(choose_sensitive_nodes(
                costs, 0.01, [](const std::vector<bool>&) { return 0.01; }, 37),
            std::vector<bool>(50, false));
  EXPECT_EQ(choose_sensitive_nodes(costs, 0.01, [](const std::vector<bool>&) { return 1.0; }, 37), std::nullopt);
}

}  // namespace
}  // namespace onnxsmith
