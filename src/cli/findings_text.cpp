#include "cli/findings_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/outcome.h"
#include "cli/terminal.h"

namespace onnxsmith::cli {

std::vector<FindingGroup> grouped(std::span<const Finding> findings) {
  std::vector<FindingGroup> groups;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, size_t> places;
  for (const Finding& finding : findings) {
    const auto [place, is_new] = places.try_emplace({finding.code, finding.message, finding.fix}, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&finding);
  }
  return groups;
}

std::string finding_lines(std::span<const Finding> findings, bool verbose) {
  std::string text;
  for (const FindingGroup& group : grouped(findings)) {
    const Finding& first = *group.front();
    const Style style = std::array{Style::dim, Style::yellow, Style::red}[static_cast<size_t>(first.severity)];
    text += fmt::format("  {} {}: {}", styled(fmt::format("{:<7}", name_of(first.severity)), style), first.code,
                        printable(first.message));
    if (!first.node.empty())
      text += styled(fmt::format(", at {}{}", quote(first.node),
                                 group.size() > 1 ? " and " + with_commas(group.size() - 1) + " more" : ""),
                     Style::dim);
    text += (first.fix.empty() ? "" : "  " + styled("[" + printable(first.fix) + "]", Style::green)) + "\n";
    for (size_t i = 1; verbose && i < group.size(); ++i)
      text += styled("            " + quote(group[i]->node), Style::dim) + "\n";
  }
  return text;
}

std::string verdict_of(std::span<const Finding> findings, const std::optional<TargetSummary>& target) {
  const auto count = [&](Severity severity) { return std::ranges::count(findings, severity, &Finding::severity); };
  std::string text = count(Severity::error) > 0 ? counted(count(Severity::error), "error") : "no known blocker";
  if (count(Severity::warning) > 0) text += ", " + counted(count(Severity::warning), "warning");
  if (!target) return text;
  return fmt::format("{}: {}; {}", target->name, text,
                     target->pieces == 0   ? "nothing runs there"
                     : target->pieces == 1 ? "one piece"
                                           : "about " + counted(target->pieces, "piece"));
}

std::string check_text(const CheckReport& report, bool verbose) {
  std::string text = styled(printable(report.input.string()), Style::bold) + "\n" +
                     finding_lines(report.findings, verbose) + verdict_of(report.findings, report.target);
  if (report.target && report.pieces_after_optimize != report.target->pieces)
    text += fmt::format(" ({} after optimize --target)", *report.pieces_after_optimize);
  return text + "\n" + (report.target ? styled("judged by " + report.target->source, Style::dim) + "\n" : "");
}

}  // namespace onnxsmith::cli
