#include "cli/measure_caller.h"

#include <fmt/ranges.h>

#include <cstdio>

#include "base/fail.h"
#include "base/text.h"
#include "platform/caller.h"

namespace onnxsmith::cli {
namespace {

double ask_caller(const OutputPair& pair) {
  fmt::print("measure {} {}\n{}", pair.name.size(), fmt::join(pair.shape, " "), pair.name);
  for (const std::span<const double> numbers : {pair.expected, pair.actual})
    std::fwrite(numbers.data(), sizeof(double), numbers.size(), stdout);
  std::fflush(stdout);
  const std::optional<double> error = parse_real(next_line_from_caller());
  if (!error) fail_usage("the answer on stdin is malformed\nThat measure is for the Python package alone.");
  return *error;
}

}  // namespace

MeasureFunction measure_of_caller() { return has_caller() ? ask_caller : MeasureFunction(); }

}  // namespace onnxsmith::cli
