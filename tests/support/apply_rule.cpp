// onnxsmith_apply_rule RULE IN OUT TARGET PRECISION: applies one rule alone, and prints "applied" or each reason for
// declining. The last two may be empty.

#include <cstdio>

#include "driver/catalogue.h"
#include "driver/optimize.h"

int main(int argc, char** argv) try {
  using namespace onnxsmith;
  if (argc != 6) return 2;
  OptimizeOptions options{.output = argv[3], .only = {argv[1]}, .verify = false, .target = argv[4]};
  if (argv[5] == std::string_view("fp16")) options.precision = Precision::fp16;
  for (const Rule& rule : builtin_rules()) {
    if (rule.info.name == argv[1] && rule.info.phase == Phase::minimize) options.minimize = Minimize::memory;
  }
  const OptimizeReport report = optimize_with(
      builtin_rules(), argv[2], options,
      [](const Rule&, const Node&, const Decline& decline) { std::printf("declines: %s\n", decline.reason.c_str()); });
  for (const Change& change : report.changes) {
    if (change.rule == argv[1]) std::puts("applied");
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
