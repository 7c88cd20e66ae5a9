#include <gtest/gtest.h>

#include <cmath>

#include "format/text_parser.h"
#include "runtime/worker_engine.h"
#include "verify/comparison.h"
#include "verify/samples/numpy_files.h"

namespace onnxsmith {
namespace {

RuntimeValue floats(const std::vector<double>& numbers) {
  return Tensor::from_doubles(DType::float32, {std::ssize(numbers)}, numbers);
}

TEST(Comparison, TheErrorIsAShareOfTheLargestMagnitude) {
  const Difference difference = compare(floats({-8, 1}), floats({-8, 1.5}));
  EXPECT_EQ(difference.error, 0.0625);
  EXPECT_EQ(difference.where, "[1]: expected 1, got 1.5");
}

TEST(Comparison, NansInfinitiesShapesAndIntegersMustAgree) {
  EXPECT_EQ(compare(floats({NAN, INFINITY, 0}), floats({-NAN, INFINITY, -0.0})).error, 0);
  EXPECT_EQ(compare(floats({1, NAN}), floats({1, 1})).error, INFINITY);
  EXPECT_EQ(compare(floats({1, 1}), floats({1, NAN})).error, INFINITY);
  EXPECT_EQ(compare(floats({INFINITY}), floats({-INFINITY})).error, INFINITY);
  EXPECT_EQ(compare(floats({1}), floats({1, 1})).error, INFINITY);
  EXPECT_EQ(compare(Tensor::list(Ints{1000000}), Tensor::list(Ints{1000001})).error, INFINITY);
}

TEST(NumpyFiles, FortranOrderAndBigEndianAreUndone) {
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
  std::string file = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header;
  for (const int number : {1, 4, 2, 5, 3, 6}) file += {'\0', static_cast<char>(number)};
  EXPECT_EQ(parse_npy(file).ints(), (Ints{1, 2, 3, 4, 5, 6}));
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THROW(parse_npy(file.substr(0, size)), std::invalid_argument);
}

TEST(Runtime, AnEndlessModelIsStoppedByTheTimeBudget) {
  const std::unique_ptr<Engine> engine = make_engine({}, {std::chrono::seconds(2), std::uint64_t{2} << 30});
  Session& session =
      engine->load({{}, text_to_binary(R"(<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) {
    y = Loop("", "", x) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) { d = Identity(c) t = Sin(s) }> })")});
  try {
    session.run({{"x", floats({1})}}, {"y"});
    FAIL();
  } catch (const RuntimeFailure& failure) {
    EXPECT_EQ(failure.cause, RuntimeFailure::Cause::out_of_time);
  }
}

}  // namespace
}  // namespace onnxsmith
