#include "cli/bench_text.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/terminal.h"

namespace onnxsmith::cli {

std::string speed_text(const RunTime& before, const RunTime& after, bool is_within_noise) {
  if (is_within_noise) return "the same within the noise";
  const double ratio = before.seconds / after.seconds;
  return ratio > 1 ? fmt::format("{:.2f} times as fast", ratio) : fmt::format("{:.2f} times as long", 1 / ratio);
}

std::string bench_text(const BenchReport& report, bool verbose) {
  constexpr size_t kMostOperators = 5;
  std::string text;
  for (const BenchedModel& model : report.models) {
    const RunTime& time = model.time;
    text += styled(printable(model.input.string()), Style::bold) + "\n";
    text += fmt::format("  run   {} ({} to {} in the middle half of {} runs)", format_seconds(time.seconds),
                        format_seconds(time.low_seconds), format_seconds(time.high_seconds), time.runs);
    if (&model != report.models.data())
      text += ", " + speed_text(report.models.front().time, time, model.is_within_noise);
    text += fmt::format("\n  load  {}\n", format_seconds(time.load_seconds));
    for (size_t i = 0; i < model.operators.size() && (verbose || i < kMostOperators); ++i) {
      const OperatorTime& each = model.operators[i];
      text += fmt::format("  {:3.0f}%  {}, {}\n", 100 * each.share, printable(each.op), counted(each.nodes, "node"));
    }
    text += "\n";
  }
  return text + fmt::format("in {} {}{}, on {}\n", report.engine, printable(report.runtime_version),
                            report.provider.empty() ? "" : " on " + printable(report.provider),
                            printable(report.sample));
}

}  // namespace onnxsmith::cli
