// What verification does about rules that are wrong on purpose.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>

#include "driver/optimize.h"
#include "platform/staged_folder.h"
#include "platform/system.h"
#include "rewrite/rewriter.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

Outcome drop_node(const Node& node, Rewriter& rw) { return rw.replace(node, node.input(0)); }

// The second is used on factors so near to 1 that it changes no more than rounding does.
const std::vector<Rule> kWrongRules{{{"drop-abs", ""}, {Op::Abs}, drop_node},
                                    {{"drop-mul", "", Fidelity::rounding}, {Op::Mul}, drop_node},
                                    {{"drop-identity", ""}, {Op::Identity}, drop_node}};

class WrongRule : public testing::Test {
 protected:
  void SetUp() override {
    options.output = folder / "out.onnx";
    options.strict = true;
  }

  OptimizeReport run(const std::string& graph) {
    std::ofstream(folder / "in.onnxtxt") << R"(<ir_version: 8, opset_import: ["" : 17]>)" << graph;
    return optimize_with(kWrongRules, folder / "in.onnxtxt", options);
  }

  std::string failure_of(const std::string& graph) {
    try {
      run(graph);
    } catch (const VerificationError& error) {
      EXPECT_EQ(error.report().verification.status, VerificationStatus::differs);
      EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1) << "a file was left";
      return error.what();
    }
    return "no failure";
  }

  StagedFolder scratch{scratch_folder() / "onnxsmith-test"};
  fs::path folder = scratch.place_for("in.onnxtxt").parent_path();
  OptimizeOptions options;
};

TEST_F(WrongRule, ADifferentResultIsNotWritten) {
  EXPECT_NE(failure_of("g (float[N,4] x) => (float[N,4] y) { a = Abs(x) y = Sin(a) }")
                .find("differs from the input at output \"y\""),
            std::string::npos);
}

// The first Abs is harmless to drop, and so are the Identity nodes around the second.
const std::string kOneFaultyStep = R"(g (float[N,4] x) => (float[N,4] y) {
  e = Exp(x) [harmless] a = Abs(e) i = Identity(a) l = Log(i) [faulty] b = Abs(l) j = Identity(b) y = Sin(j) })";

TEST_F(WrongRule, StrictNamesTheFaultyStep) {
  const std::string message = failure_of(kOneFaultyStep);
  EXPECT_NE(message.find("rule drop-abs, at \"faulty\""), std::string::npos) << message;
  EXPECT_NE(message.find("--disable drop-abs"), std::string::npos);
}

TEST_F(WrongRule, TheFaultyStepAloneIsWithdrawn) {
  options.strict = false;
  const OptimizeReport report = run(kOneFaultyStep);
  EXPECT_TRUE(report.written);
  EXPECT_EQ(report.verification.status, VerificationStatus::verified);
  ASSERT_EQ(report.withdrawn.size(), 1U);
  EXPECT_EQ(report.withdrawn[0].rule + " " + report.withdrawn[0].node, "drop-abs faulty");
  EXPECT_NE(report.warnings.at(0).find("\"faulty\""), std::string::npos);
  EXPECT_EQ(report.after.operators,
            (std::map<std::string, std::uint64_t>{{"Abs", 1}, {"Exp", 1}, {"Log", 1}, {"Sin", 1}}));
}

TEST_F(WrongRule, ARuleThatIsFaultyAgainAndAgainIsWithdrawnEverywhere) {
  options.strict = false;
  std::string body;
  for (int i = 0; i < 20; ++i)
    body += fmt::format(" s{0} = Sin(v{0}) a{0} = Abs(s{0}) v{1} = Sub(v{0}, a{0})", i, i + 1);
  const OptimizeReport report = run("g (float[64] v0) => (float[64] v20) {" + body + "}");
  EXPECT_EQ(report.verification.status, VerificationStatus::verified);
  EXPECT_EQ(report.withdrawn.size(), 3U);
  EXPECT_EQ(report.after.operators.at("Abs"), 20U);
}

TEST_F(WrongRule, ANodesNameDoesNotPassForALackOfMemory) {
  // Without the Abs, the index is far out of range.
  for (const char* name : {"plain", "bad_alloc", "\"Failed to allocate memory\""}) {
    const std::string message = failure_of(fmt::format(
        "g (float[4] x) => (float[4] y) <float far = {{100}}, float near = {{99}}> {{ n = Sub(x, far) a = Abs(n) "
        "m = Sub(a, near) i = Cast<to = 7>(m) [{}] y = Gather(x, i) }}",
        name));
    EXPECT_NE(message.find("rule drop-abs"), std::string::npos) << name << ": " << message;
  }
}

TEST_F(WrongRule, NoiseDoesNotHideIt) {
  const std::string graph =
      "g (float[64] x) => (float[64] y) { r = RandomNormalLike(x) s = Add(x, r) a = Abs(s) y = Sin(a) }";
  EXPECT_NE(failure_of(graph).find("rule drop-abs"), std::string::npos);
}

TEST_F(WrongRule, SaturationDoesNotHideIt) {
  const std::string graph =
      "g (float[8] x) => (float[8] y) <float far = {1000}> { s = Sin(x) a = Abs(s) t = Sub(a, far) e = Tanh(t) y = "
      "Sigmoid(e) }";
  EXPECT_NE(failure_of(graph).find("differs from the input at value"), std::string::npos);
}

TEST_F(WrongRule, ARareTieIsNoDifferenceButManyTiesAndAWrongChoiceAre) {
  const std::string head = R"(g (float[999,1] x) => (int64[999] y)
      <float[2] nudge = {1, 1.000001}, float first = {-3}, float one = {1}, float end = {996}, int64[1] last = {1}> {
      steps = Range(first, end, one) rises = Relu(steps) gaps = Unsqueeze(rises, last) )";
  const std::string tail =
      " p = Concat<axis = 1>(x, b) m = Mul(p, nudge) t = Neg(m) y = ArgMax<axis = 1, keepdims = 0>(t) }";
  EXPECT_NE(failure_of(head + "b = Abs(x)" + tail).find("differs"), std::string::npos);
  EXPECT_NE(failure_of(head + "b = Identity(x)" + tail).find("too many for near ties"), std::string::npos);
  const Verification verdict = run(head + "b = Add(x, gaps)" + tail).verification;
  EXPECT_EQ(verdict.status, VerificationStatus::verified);
  EXPECT_NE(testing::PrintToString(verdict.notes).find("near tie"), std::string::npos);
}

}  // namespace
}  // namespace onnxsmith
