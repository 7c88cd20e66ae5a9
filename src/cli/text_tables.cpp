#include "cli/text_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cli/terminal.h"

namespace onnxsmith::cli {
namespace {

std::string percent_change(std::uint64_t before, std::uint64_t after) {
  if (before == 0) return "";
  const double percent = std::round(100 * (static_cast<double>(after) / static_cast<double>(before) - 1));
  return percent == 0 ? "" : fmt::format("{:+.0f}%", percent);
}

std::string operator_rows(const ModelSummary& before, const ModelSummary& after, bool verbose) {
  constexpr size_t kMostRows = 10;
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> counts;
  for (const auto& [op, count] : before.operators) counts[op].first = static_cast<std::int64_t>(count);
  for (const auto& [op, count] : after.operators) counts[op].second = static_cast<std::int64_t>(count);
  std::vector<std::pair<std::string, std::pair<std::int64_t, std::int64_t>>> changed(counts.begin(), counts.end());
  std::erase_if(changed, [](const auto& entry) { return entry.second.first == entry.second.second; });
  std::ranges::stable_sort(changed, std::greater(),
                           [](const auto& entry) { return std::abs(entry.second.first - entry.second.second); });

  const size_t shown = verbose || changed.size() <= kMostRows + 1 ? changed.size() : kMostRows;
  std::string text;
  for (const auto& [op, count] : std::span(changed).first(shown)) {
    text += row("  " + printable(op), with_commas(count.first), with_commas(count.second)) + "\n";
  }
  if (shown < changed.size())
    text += styled(fmt::format("    and {} more (--verbose)", changed.size() - shown), Style::dim) + "\n";
  return text;
}

}  // namespace

std::string row(std::string_view label, std::string_view first, std::string_view second, std::string_view remark) {
  const std::string line = fmt::format("  {:<{}} {:>9} {:>10}  {}", label, kLabelWidth, first, second, remark);
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

std::string before_and_after(const ModelSummary& before, const ModelSummary& after, bool verbose) {
  const auto figures = [](std::string_view label, std::uint64_t first, std::uint64_t second,
                          std::string (*format)(std::uint64_t)) {
    return row(label, format(first), format(second), percent_change(first, second)) + "\n";
  };
  std::string text = figures("size", before.bytes, after.bytes, format_bytes);
  if (before.intermediate_bytes && after.intermediate_bytes && !after.neurogolf)
    text += figures("intermediate tensors", *before.intermediate_bytes, *after.intermediate_bytes, format_bytes);
  return text + figures("nodes", before.nodes, after.nodes, with_commas) + operator_rows(before, after, verbose);
}

}  // namespace onnxsmith::cli
