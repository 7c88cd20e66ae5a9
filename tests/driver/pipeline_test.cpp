#include "driver/pipeline.h"

#include <gtest/gtest.h>

#include "driver/catalogue.h"
#include "driver/optimize.h"
#include "format/text_printer.h"
#include "rewrite/rewriter.h"
#include "support/text_model.h"

namespace onnxsmith {
namespace {

// A rule is given a const node, and can reach nothing from it that it could change.
template <class Reference>
constexpr bool kIsReadOnly = std::is_const_v<std::remove_pointer_t<std::remove_reference_t<Reference>>>;
using Root = const Node&;
static_assert(kIsReadOnly<decltype(std::declval<Root>().input(0))>);
static_assert(kIsReadOnly<decltype(*std::declval<Root>().inputs()[0])>);
static_assert(kIsReadOnly<decltype(*std::declval<Root>().input(0).producer())>);
static_assert(kIsReadOnly<decltype(*std::declval<Root>().output().uses()[0].node)>);
static_assert(kIsReadOnly<decltype(*std::declval<Root>().output().stored)>);
static_assert(kIsReadOnly<decltype(*std::declval<Root>().subgraph(""))>);
static_assert(kIsReadOnly<decltype(std::declval<Root>().graph().model())>);

const std::string kWithBranches = R"(g (float[N,4] x, bool c) => (float[N,4] y) <float one = {1}> {
  s = Shape(x) r = Reshape(x, s) m = Mul(r, one)
  y = If(c) <then_branch = a () => (float[N,4] p) { i = Identity(m) p = Sin(i) },
             else_branch = b () => (float[N,4] q) { n = Neg(m) o = Neg(n) q = Cos(o) }> })";

std::string transformed(const Input& input, Context& context) {
  const OptimizeOptions options;
  Pipeline pipeline(input, options, builtin_rules());
  pipeline.run(Stage::transform, context);
  pipeline.run(Stage::declare, context);
  return print_model(context.model).text;
}

TEST(Clone, IsRewrittenAsItsOriginalIsAndLeavesThatAlone) {
  const TextModel file(kWithBranches);
  const Input input = read_input(file.path(), {});
  const std::string before = print_model(input.repaired->model).text;

  const std::string of_clone = transformed(input, *input.repaired->clone());
  EXPECT_NE(of_clone, before);
  EXPECT_EQ(print_model(input.repaired->model).text, before);
  EXPECT_EQ(transformed(input, *input.repaired), of_clone);
}

TEST(Passes, OneThatLeavesTheNodesOutOfOrderIsNamed) {
  const TextModel file("g (float[4] x) => (float[4] y) { a = Sin(x) b = Cos(a) y = Tanh(b) }");
  const Input input = read_input(file.path(), {});
  input.repaired->checks_passes = true;
  const Pass faulty{"read ahead", {}, [](Context& context) {
                      Node& first = *context.model.graph().nodes().begin();
                      first.set_input(0, &first.next()->output());
                    }};
  try {
    run_pass(faulty, *input.repaired);
    ADD_FAILURE() << "the pass was accepted";
  } catch (const std::logic_error& error) {
    EXPECT_NE(std::string_view(error.what()).find("read ahead"), std::string_view::npos);
  }
}

TEST(Precision, TrialsNeitherReadNorSimplifyTheInputAgain) {
  const std::filesystem::path model = std::filesystem::path(ONNXSMITH_TESTS) / "../examples/tiny_lm.onnx";
  const TextModel place("");
  const auto visits_at = [&](std::optional<Precision> precision, std::optional<double> tolerance) {
    int visits = 0;
    const std::vector<Rule> counter{{{"count", ""}, {Op::Softmax}, [&](const Node&, Rewriter&) {
                                       ++visits;
                                       return Outcome::no_match;
                                     }}};
    OptimizeOptions options;
    options.output = place.path().replace_filename("out.onnx");
    options.precision = precision;
    options.verification.tolerance = tolerance;
    EXPECT_EQ(optimize_with(counter, model, options).verification.status, VerificationStatus::verified);
    return visits;
  };
  const int once = visits_at({}, {});
  EXPECT_GT(once, 0);
  EXPECT_EQ(visits_at(Precision::fp16, {}), once);
  EXPECT_EQ(visits_at(Precision::fp16, 1e-4), once);
}

}  // namespace
}  // namespace onnxsmith
