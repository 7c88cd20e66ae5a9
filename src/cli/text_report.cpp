#include "cli/text_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "cli/bench_text.h"
#include "cli/findings_text.h"
#include "cli/quantization_text.h"
#include "cli/terminal.h"
#include "cli/text_tables.h"
#include "cli/verdict_text.h"
#include "precision/kept_nodes.h"

namespace onnxsmith::cli {
namespace {

std::string change_rows(const OptimizeReport& report, bool verbose) {
  if (report.changes.empty()) return "  Nothing needed changing.\n";
  std::string text = styled(row("change", "count", "saved"), Style::dim) + "\n";
  for (const Change& change : report.changes) {
    const std::string saved =
        change.bytes_saved == 0 ? "" : (change.bytes_saved < 0 ? "-" : "") + format_bytes(std::abs(change.bytes_saved));
    const bool is_assumed = change.fidelity == Fidelity::assumed;
    text += row(printable(change.rule), with_commas(change.count), saved,
                is_assumed ? styled("assumed", Style::yellow) : "") +
            "\n";
    if (!verbose && !is_assumed) continue;
    std::vector<std::string> examples(change.examples.size());
    std::ranges::transform(change.examples, examples.begin(), quote);
    text +=
        styled("    at " + join(examples, ", ") + (change.count > examples.size() ? ", ..." : ""), Style::dim) + "\n";
  }
  return text;
}

// A line for each reason, or with `verbose` for each region.
std::string precision_lines(const PrecisionSummary& summary, bool verbose) {
  const auto percent = [](std::optional<double> share) { return fmt::format("{:.1f}%", 100 * share.value_or(0)); };
  std::string text =
      fmt::format("{}: {} of the weights and {} of the multiply-adds are in 16 bits\n", name_of(summary.target),
                  percent(summary.weight_share), percent(summary.multiply_add_share));
  std::vector<std::vector<const Fp32Region*>> groups;
  for (const Fp32Region& region : summary.kept_fp32) {
    const auto group = std::ranges::find_if(
        groups, [&](const auto& each) { return !verbose && each.front()->reason == region.reason; });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(&region);
  }
  for (const auto& group : groups) {
    size_t nodes = 0;
    for (const Fp32Region* region : group) nodes += region->nodes.size();
    text += fmt::format("  kept in fp32, {}: {}{}, from {}\n", group.front()->reason, counted(nodes, "node"),
                        group.size() > 1 ? " in " + counted(group.size(), "region") : "",
                        quote(group.front()->nodes.front()));
  }
  return text + "\n";
}

std::string timing_line(const Timing& timing) {
  return fmt::format(
      "run time: {} -> {}, {}; loading: {} -> {}; in {}\n", format_seconds(timing.before.seconds),
      format_seconds(timing.after.seconds), speed_text(timing.before, timing.after, timing.is_within_noise),
      format_seconds(timing.before.load_seconds), format_seconds(timing.after.load_seconds), timing.engine);
}

std::string verdict_lines(const OptimizeReport& report, bool verbose) {
  const Verification& verdict = report.verification;
  std::string text = status_word(verdict.status);
  if (verdict.status == VerificationStatus::verified || (report.quantization && !verdict.measures.empty())) {
    text += ": " + agreement_text(verdict) + "\n";
  } else {
    // The reason for `unverified` is a warning too.
    const char* what = verdict.max_error ? ": the runs left it open\n" : ": the result was not run against the input\n";
    text += verdict.status == VerificationStatus::skipped ? " (" + verdict.reason + ")\n" : what;
  }
  return text + verdict_details(verdict, verbose);
}

struct Gain {
  std::int64_t bytes = 0;
  double points = 0;
};

// A model that the scorer refuses earns nothing.
Gain gain_of(const OptimizeReport& report) {
  const NeuroGolfScore& before = *report.before.neurogolf;
  const NeuroGolfScore& after = *report.after.neurogolf;
  return {static_cast<std::int64_t>(before.memory.value_or(after.memory.value_or(0)) - after.memory.value_or(0)),
          after.score.value_or(0) - before.score.value_or(0)};
}

std::string describe(const Gain& gain) {
  return fmt::format("{} {}, {:+.3f} points", counted(std::abs(gain.bytes), "byte"), gain.bytes < 0 ? "added" : "saved",
                     gain.points);
}

std::string golf_gain(const OptimizeReport& report) {
  const auto score = [](const NeuroGolfScore& golf) {
    return golf.score ? fmt::format("{:.3f}", *golf.score) : "refused";
  };
  return fmt::format("{:>7} -> {}  {}", score(*report.before.neurogolf), score(*report.after.neurogolf),
                     describe(gain_of(report)));
}

std::string sizes(const ModelSummary& before, const ModelSummary& after) {
  return fmt::format("{:>7} -> {:>7} nodes  {:>9} -> {:>9}", with_commas(before.nodes), with_commas(after.nodes),
                     format_bytes(before.bytes), format_bytes(after.bytes));
}

}  // namespace

std::string status_word(VerificationStatus status) {
  if (status == VerificationStatus::skipped) return "not verified";
  return styled(name_of(status), status == VerificationStatus::verified ? Style::green : Style::yellow);
}

std::string full_report(const OptimizeReport& report, bool verbose) {
  const ModelSummary& before = report.before;
  const ModelSummary& after = report.after;
  const std::string target =
      report.written ? " -> " + printable(report.output.string()) : " (dry run: nothing was written)";
  std::string text = styled(printable(report.input.string()) + target, Style::bold);
  if (report.precision &&
      std::ranges::count(report.precision->kept_fp32, kept_for::kInputWeights, &Fp32Region::reason) > 0)
    text += styled(": weights that are also inputs stay in float32; add --freeze-initializers", Style::yellow);
  text += "\n\n";
  text += styled(row("", "before", "after"), Style::dim) + "\n";
  text += before_and_after(before, after, verbose) + "\n" + change_rows(report, verbose) + "\n";
  for (const std::string& explanation : report.explanations) text += printable(explanation) + "\n";
  if (!report.explanations.empty()) text += "\n";
  if (report.precision)
    text += (report.quantization ? "before quantizing, " : "") + precision_lines(*report.precision, verbose);
  if (report.quantization) text += quantization_lines(*report.quantization, verbose);
  if (after.neurogolf) text += "neurogolf: " + golf_gain(report) + "\n";
  if (report.target && !after.neurogolf)
    text += verdict_of(report.findings, report.target) + "\n" + finding_lines(report.findings, verbose) + "\n";
  for (const std::string& assumption : report.assumptions)
    text += styled("assumed: ", Style::yellow) + assumption + "\n";
  text += verdict_lines(report, verbose);
  if (report.timing) text += timing_line(*report.timing);
  for (const std::string& suggestion : report.suggestions) text += "hint: " + printable(suggestion) + "\n";
  return text;
}

std::string summary_line(const ModelOutcome& outcome, size_t name_width) {
  const OptimizeReport& report = outcome.report;
  const std::string result = outcome.error
                                 ? styled("failed", Style::red)
                                 : (report.after.neurogolf ? golf_gain(report) : sizes(report.before, report.after)) +
                                       "  " + status_word(report.verification.status);
  const size_t notes = outcome.error ? 0 : report.verification.notes.size();
  return fmt::format("{:<{}}  {}{}\n", printable(report.input.string()), name_width, result,
                     notes > 0 ? ", with " + counted(notes, "note") + " (--verbose)" : "");
}

std::string total_line(std::span<const ModelOutcome> outcomes) {
  ModelSummary before;
  ModelSummary after;
  size_t failed = 0;
  std::optional<Gain> gain;
  for (const auto& [report, error] : outcomes) {
    failed += error ? 1 : 0;
    if (error) continue;
    before.nodes += report.before.nodes;
    before.bytes += report.before.bytes;
    after.nodes += report.after.nodes;
    after.bytes += report.after.bytes;
    if (report.after.neurogolf)
      gain = Gain{gain.value_or(Gain()).bytes + gain_of(report).bytes,
                  gain.value_or(Gain()).points + gain_of(report).points};
  }
  return styled(fmt::format("total: {} done, {} failed; {} -> {} nodes, {} -> {}", outcomes.size() - failed, failed,
                            with_commas(before.nodes), with_commas(after.nodes), format_bytes(before.bytes),
                            format_bytes(after.bytes)) +
                    (gain ? "; " + describe(*gain) : ""),
                Style::bold) +
         "\n";
}

std::string rule_list(std::span<const RuleDescription> rules) {
  std::string text;
  std::string_view phase;
  for (const RuleDescription& rule : rules) {
    if (std::exchange(phase, rule.phase) != rule.phase)
      text += (text.empty() ? "" : "\n") + styled(rule.phase + ":", Style::bold) + "\n";
    text += fmt::format("  {:<{}} {:<9} {}{}\n", rule.name, kLabelWidth, name_of(rule.fidelity), rule.summary,
                        rule.required ? " (always on)"
                        : rule.opt_in ? " (needs --enable)"
                                      : "");
  }
  return text;
}

}  // namespace onnxsmith::cli
