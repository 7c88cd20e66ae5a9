// onnxsmith_apply_rule RULE IN OUT TARGET: applies one rule alone, and prints "applied" or each reason for declining.

#include <cstdio>

#include "driver/catalogue.h"
#include "driver/optimize.h"

int main(int argc, char** argv) try {
  using namespace onnxsmith;
  if (argc != 5) return 2;
  OptimizeOptions options{.output = argv[3], .only = {argv[1]}, .verify = false, .target = argv[4]};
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
