#include "rewrite/formula.h"

#include <gtest/gtest.h>

#include "driver/input.h"
#include "support/text_model.h"

namespace onnxsmith {
namespace {

using namespace formula;

// What the capture stands for where the pattern matches the node that makes y, or else "no match".
std::string captured(const Pattern& pattern, const Capture& capture, const std::string& nodes) {
  const TextModel file(
      "g (float[4] a, float[4] b) => (float[4] y) <float two = {2}, float half = {0.5}, float one = {1}> {" + nodes +
      "}");
  const Input input = read_input(file.path(), {});
  const std::optional<Match> found = pattern.match(*input.repaired->model.graph().outputs()[0]->producer());
  return found ? (*found)[capture].name() : "no match";
}

TEST(Formula, OnlyOperandsThatCommuteAreSwapped) {
  const Capture x;
  EXPECT_EQ(captured(Add(Tanh(x), exactly(1)), x, "t = Tanh(b) y = Add(one, t)"), "b");
  EXPECT_EQ(captured(Sub(Tanh(x), exactly(1)), x, "t = Tanh(b) y = Sub(t, one)"), "b");
  EXPECT_EQ(captured(Sub(Tanh(x), exactly(1)), x, "t = Tanh(b) y = Sub(one, t)"), "no match");
}

TEST(Formula, ACaptureIsOneValueEverywhere) {
  const Capture x;
  EXPECT_EQ(captured(Mul(x, Tanh(x)), x, "t = Tanh(a) y = Mul(t, a)"), "a");
  EXPECT_EQ(captured(Mul(x, Tanh(x)), x, "t = Tanh(a) y = Mul(t, b)"), "no match");
}

TEST(Formula, AFailedAlternativeLeavesNothingBound) {
  const Capture x;
  const Pattern pattern = either({Sub(Exp(any_value()), x), Sub(x, any_value())});
  EXPECT_EQ(captured(pattern, x, "y = Sub(a, b)"), "a");
}

TEST(Formula, AProductMatchesInAnyGroupingWithItsCoefficientAlone) {
  const Capture x;
  const Pattern pattern = product(exactly(0.5), {x, Tanh(x)});
  EXPECT_EQ(captured(pattern, x, "t = Tanh(a) h = Mul(half, t) y = Mul(h, a)"), "a");
  EXPECT_EQ(captured(pattern, x, "t = Tanh(a) p = Mul(a, t) y = Div(p, two)"), "a");
  EXPECT_EQ(captured(pattern, x, "t = Tanh(a) p = Mul(a, t) y = Mul(p, two)"), "no match");
}

}  // namespace
}  // namespace onnxsmith
