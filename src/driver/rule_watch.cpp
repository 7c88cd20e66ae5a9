#include "driver/rule_watch.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "driver/catalogue.h"
#include "rewrite/rewriter.h"

namespace onnxsmith {

void RuleWatch::note(const Rule& rule, const Node& root, std::string_view reason) {
  if (rule.info.is_users && reason == Rewriter::kOtherType) {
    throw Error(
        ErrorKind::verification,
        fmt::format(
            "the rule {} is wrong at the {}: {}\nNothing was written. Correct the rule, or add a condition to it.",
            quote(rule.info.name), root.describe(), reason));
  }
  if (rule.info.is_users || std::ranges::count(options_.explain, rule.info.name) > 0)
    reasons_[rule.info.name][root.name] = reason;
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
    const auto local = std::ranges::find(rules_, rule->name, [](const Rule& each) { return each.info.name; });
    const std::string_view condition = rule->phase == Phase::legalize   ? " that the target objects to"
                                       : rule->phase == Phase::minimize ? " under --minimize"
                                                                        : "";
    const std::string outcome =
        change != report.changes.end()
            ? fmt::format("applied {}, first at {}", counted(change->count, "time"), quote(change->examples.front()))
        : !journal.is_enabled(*rule) ? "is switched off"
        : !reasons.empty()           ? "never applied"
        : rule->is_users
            ? "never applied: no node has the operator in which its pattern ends"
            : fmt::format("found nothing{} to act on{} ({})", condition,
                          local == rules_.end() ? "; it works on the whole graph, and has no near misses" : "",
                          rule->summary);
    report.explanations.push_back(fmt::format("{} {}", name, outcome));
    for (const std::string& reason : reasons) report.explanations.push_back(fmt::format("{} {}", name, reason));
  }
}

}  // namespace onnxsmith
