#include "cli/inspect_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cli/findings_text.h"
#include "cli/terminal.h"
#include "cli/text_tables.h"

namespace onnxsmith::cli {
namespace {

constexpr size_t kMostListed = 8;

std::string heading(std::string_view text) { return "\n" + styled(text, Style::bold) + "\n"; }

// A line for each item, or for the first few.
template <class Items, class Line>
std::string lines(const Items& items, bool verbose, Line line) {
  const size_t shown = verbose || items.size() <= kMostListed + 1 ? items.size() : kMostListed;
  std::string text;
  for (size_t i = 0; i < shown; ++i) text += line(items[i]) + "\n";
  return text + (shown < items.size()
                     ? styled(fmt::format("  and {} more (--verbose)", items.size() - shown), Style::dim) + "\n"
                     : "");
}

std::string figure_row(std::string_view label, const Figure& figure, std::string (*format)(std::uint64_t)) {
  if (figure.value) return fmt::format("  {:<{}} {}\n", label, kLabelWidth, format(*figure.value));
  return fmt::format("  {:<{}} {}\n", label, kLabelWidth,
                     styled("depends on " + printable(join(figure.depends_on, ", ")), Style::yellow));
}

std::string port_line(const Port& port) {
  return fmt::format("  {:<{}} {}", printable(port.name), kLabelWidth, printable(port.type));
}

std::string golf_text(const NeuroGolfScore& golf) {
  if (!golf.accepted) return "refused: " + printable(golf.reason);
  return fmt::format("{:.3f} points, for {} of memory and {}", *golf.score, counted(*golf.memory, "byte"),
                     counted(*golf.params, "param"));
}

std::string weight_lines(const InspectReport& report, bool verbose) {
  const auto line = [](const WeightInfo& weight) {
    return fmt::format("  {:>9}  {:<24} {}{}", format_bytes(weight.bytes), weight.type, printable(weight.name),
                       weight.duplicate_of.empty() ? "" : " = " + printable(weight.duplicate_of));
  };
  std::vector<WeightInfo> repeated = report.weights;
  std::erase_if(repeated, [](const WeightInfo& weight) { return weight.duplicate_of.empty(); });
  std::uint64_t wasted = 0;
  for (const WeightInfo& weight : repeated) wasted += weight.bytes;
  return (report.weights.empty() ? "" : heading("largest weights") + lines(report.weights, verbose, line)) +
         (repeated.empty() ? ""
                           : heading("likely duplicates: " + format_bytes(wasted)) + lines(repeated, verbose, line));
}

std::string node_line(const NodeInfo& node) {
  std::vector<std::string> types;
  types.reserve(node.outputs.size());
  for (const Port& output : node.outputs) types.push_back(printable(output.type));
  return fmt::format("  {:<20} {:>15} {:>9}  {:<28} {}", printable(node.op), node.macs ? with_commas(*node.macs) : "?",
                     node.live_bytes ? format_bytes(*node.live_bytes) : "?", join(types, ", "), printable(node.name));
}

}  // namespace

std::string inspection_text(const InspectReport& report, bool verbose) {
  std::vector<std::string> facts{format_bytes(report.summary.bytes), fmt::format("IR {}", report.ir_version)};
  for (const auto& [domain, version] : report.opsets)
    facts.push_back(fmt::format("{} {}", domain == "ai.onnx" ? "opset" : printable(domain), version));
  if (!report.producer.empty()) facts.push_back("from " + printable(report.producer));
  std::string text = styled(printable(report.input.string()), Style::bold) + "\n  " + join(facts, ", ") + "\n";
  text += heading("inputs") + lines(report.inputs, verbose, port_line) + heading("outputs") +
          lines(report.outputs, verbose, port_line);

  std::vector<std::pair<std::string, std::uint64_t>> operators(report.summary.operators.begin(),
                                                               report.summary.operators.end());
  std::ranges::stable_sort(operators, std::greater(), [](const auto& entry) { return entry.second; });
  text += heading(counted(report.summary.nodes, "node")) + lines(operators, verbose, [](const auto& entry) {
            return row(printable(entry.first), with_commas(entry.second), "");
          });

  text += heading(fmt::format("{} in {}", counted(report.parameters, "parameter"), format_bytes(report.weight_bytes)));
  for (const auto& [type, total] : report.weights_by_type)
    text +=
        fmt::format("  {:<{}} {} in {}\n", type, kLabelWidth, with_commas(total.parameters), format_bytes(total.bytes));
  text += weight_lines(report, verbose) + heading("one run") + figure_row("multiply-adds", report.macs, with_commas) +
          figure_row("intermediate tensors", report.intermediate_bytes, format_bytes) +
          figure_row("their peak", report.peak_bytes, format_bytes);

  if (report.intermediate_bytes.depends_on_input_dims)
    text += styled("  --dim NAME=SIZE and --input-shape NAME=1,3,8,8 settle dims", Style::dim) + "\n";

  if (!report.node_list.empty())
    text += heading(fmt::format("  {:<20} {:>15} {:>9}  {:<28} {}", "operator", "multiply-adds", "live", "result",
                                "node")) +
            lines(report.node_list, true, node_line);
  if (report.neurogolf) text += heading("neurogolf") + "  " + golf_text(*report.neurogolf) + "\n";
  std::vector<Finding> findings = report.findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.severity == Severity::note; });
  return text + (findings.empty() ? "" : heading("findings") + finding_lines(findings, verbose));
}

std::string inspection_table(std::span<const InspectOutcome> outcomes) {
  size_t width = 0;
  for (const InspectOutcome& outcome : outcomes) width = std::max(width, outcome.report.input.string().size());
  const auto line = [&](const std::array<std::string, 7>& cells) {
    return fmt::format("{:<{}} {:>9} {:>8} {:>14} {:>17} {:>12} {:>9}", cells[0], width, cells[1], cells[2], cells[3],
                       cells[4], cells[5], cells[6]);
  };
  std::string text =
      styled(line({"model", "size", "nodes", "parameters", "multiply-adds", "intermediate", "peak"}), Style::dim) +
      "\n";
  const auto shown = [](const Figure& figure, std::string (*format)(std::uint64_t)) {
    return figure.value ? format(*figure.value) : "unsettled";
  };
  for (const auto& [report, error] : outcomes) {
    const std::string name = printable(report.input.string());
    text += error ? fmt::format("{:<{}} {}", name, width, styled("failed", Style::red))
                  : line({name, format_bytes(report.summary.bytes), with_commas(report.summary.nodes),
                          with_commas(report.parameters), shown(report.macs, with_commas),
                          shown(report.intermediate_bytes, format_bytes), shown(report.peak_bytes, format_bytes)});
    text += (report.neurogolf ? "  " + golf_text(*report.neurogolf) : "") + "\n";
  }
  return text;
}

}  // namespace onnxsmith::cli
