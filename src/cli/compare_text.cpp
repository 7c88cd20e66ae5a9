#include "cli/compare_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cli/outcome.h"
#include "cli/terminal.h"
#include "cli/text_tables.h"
#include "cli/verdict_text.h"

namespace onnxsmith::cli {
namespace {

std::string error_text(double error) { return std::isfinite(error) ? fmt::format("{:.2g}", error) : "mismatch"; }

std::string output_rows(const CompareReport& report, bool verbose) {
  constexpr size_t kMostRows = 10;
  std::vector<ValueError> outputs = report.outputs;
  if (outputs.empty()) return {};
  const bool is_cut = !verbose && outputs.size() > kMostRows;
  if (is_cut) std::ranges::stable_sort(outputs, std::greater(), &ValueError::error);
  std::string text = styled(row("output", "error", ""), Style::dim) + "\n";
  for (const ValueError& output : std::span(outputs).first(is_cut ? kMostRows : outputs.size()))
    text += row(printable(output.value), error_text(output.error), "") + "\n";
  return text +
         (is_cut ? styled(fmt::format("  and {} with less (--verbose)", outputs.size() - kMostRows), Style::dim) + "\n"
                 : "") +
         "\n";
}

}  // namespace

std::string comparison_text(const CompareReport& report, bool verbose) {
  const Verification& verdict = report.verification;
  std::string text =
      styled(fmt::format("A: {}\nB: {}", printable(report.a.string()), printable(report.b.string())), Style::bold) +
      "\n\n";
  text += styled(row("", "A", "B"), Style::dim) + "\n" + before_and_after(report.summary_a, report.summary_b, verbose) +
          "\n";
  for (const std::string& change : report.interface_changes) text += "  " + change + "\n";
  if (!report.changed_weights.empty())
    text += fmt::format("  {} changed, from {}\n", counted(report.changed_weights.size(), "weight"),
                        quote(report.changed_weights.front()));
  text +=
      (report.interface_changes.empty() && report.changed_weights.empty() ? "" : "\n") + output_rows(report, verbose);

  if (verdict.status == VerificationStatus::verified) {
    text += styled("they agree", Style::green) + ": " + agreement_text(verdict) + "\n";
  } else {
    text += verdict.status == VerificationStatus::differs ? styled("they differ", Style::red) + ": "
                                                          : styled("not compared", Style::yellow) + ": ";
    for (const std::string_view line : split(verdict.reason, '\n')) text += printable(line) + "\n";
  }
  if (const auto& first = report.first_difference)
    text += fmt::format("the error grows most at the node {}, in its result {} ({})\n", quote(first->node),
                        quote(first->value), error_text(first->error));
  return text + verdict_details(verdict, verbose);
}

}  // namespace onnxsmith::cli
