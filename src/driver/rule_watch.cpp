#include "driver/rule_watch.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "driver/catalogue.h"

namespace onnxsmith {

void RuleWatch::note(const Rule& rule, const Node& root, const Decline& decline) {
  if (rule.info.is_users && decline.is_mistyped) {
    throw Error(
        ErrorKind::verification,
        fmt::format(
            "the rule {} is wrong at the {}: {}\nNothing was written. Correct the rule, or add a condition to it.",
            quote(rule.info.name), root.describe(), decline.reason));
  }
  if (rule.info.is_users || std::ranges::count(options_.explain, rule.info.name) > 0)
    reasons_[rule.info.name][root.name] = decline.reason;
}

std::vector<std::string> RuleWatch::reasons_of(const RuleInfo& rule, const Journal& journal) const {
  std::map<std::string, std::string> declined =
      reasons_.contains(rule.name) ? reasons_.at(rule.name) : std::map<std::string, std::string>();
  for (const Journal::Step& step : journal.steps()) {
    if (step.rule->name == rule.name) declined.erase(step.subject);
  }
  std::map<std::string_view, std::vector<std::string_view>> nodes;
  for (const auto& [node, reason] : declined) nodes[reason].push_back(node);
  std::vector<std::string> lines;
  lines.reserve(nodes.size());
  for (const auto& [reason, names] : nodes)
    lines.push_back(fmt::format("declined at {}{}: {}", quote(names.front()),
                                names.size() > 1 ? " and " + with_commas(names.size() - 1) + " more" : "", reason));
  return lines;
}

std::string RuleWatch::why_nothing_matched(const RuleInfo& rule) const {
  if (rule.is_users) return "never applied: no node has the operator in which its pattern ends";
  std::string_view condition;
  if (rule.phase == Phase::legalize) condition = " that the target objects to";
  if (rule.phase == Phase::minimize) condition = " under --minimize";
  const bool is_local = std::ranges::any_of(rules_, [&](const Rule& each) { return each.info.name == rule.name; });
  return fmt::format("found nothing{} to act on{} ({})", condition,
                     is_local ? "" : "; it works on the whole graph, and has no near misses", rule.summary);
}

void RuleWatch::report(const Journal& journal, OptimizeReport& report) const {
  for (const RuleInfo* rule : catalogue(rules_)) {
    const bool is_explained = std::ranges::count(options_.explain, rule->name) > 0;
    if (!is_explained && !rule->is_users) continue;
    const auto change = std::ranges::find(report.changes, rule->name, &Change::rule);
    const std::vector<std::string> reasons = reasons_of(*rule, journal);
    const std::string name = printable(rule->name);
    if (!is_explained) {
      if (change == report.changes.end() && journal.is_enabled(*rule))
        report.warnings.push_back(fmt::format(
            "the rule {} never applied; {}", name,
            reasons.empty() ? "no node has the operator in which its pattern ends" : "it " + reasons.front()));
      continue;
    }
    std::string outcome;
    if (change != report.changes.end()) {
      outcome = fmt::format("applied {}, first at {}", counted(change->count, "time"), quote(change->examples.front()));
    } else if (!journal.is_enabled(*rule)) {
      outcome = "is switched off";
    } else if (!reasons.empty()) {
      outcome = "never applied";
    } else {
      outcome = why_nothing_matched(*rule);
    }
    report.explanations.push_back(fmt::format("{} {}", name, outcome));
    for (const std::string& reason : reasons) report.explanations.push_back(fmt::format("{} {}", name, reason));
  }
}

}  // namespace onnxsmith
