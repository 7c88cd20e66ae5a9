#include "rewrite/journal.h"

#include <algorithm>

namespace onnxsmith {

bool Journal::allows(const RuleInfo& rule, std::string_view subject) const {
  if (!is_enabled(rule)) return false;
  if (!rule.can_be_withdrawn()) return true;
  return withdrawable_steps_ < permissions_.step_limit &&
         (permissions_.withdrawn.empty() ||
          !permissions_.withdrawn.contains({std::string(rule.name), std::string(subject)}));
}

std::vector<Journal::Missed> Journal::missed() const {
  std::vector<Missed> standing;
  for (const auto& [id, entry] : missed_) {
    if (!entry.first->is_erased()) standing.push_back(entry.second);
  }
  return standing;
}

void Journal::record(const RuleInfo& rule, std::string subject, std::int64_t bytes_saved) {
  withdrawable_steps_ += rule.can_be_withdrawn() ? 1 : 0;
  steps_.push_back({&rule, std::move(subject), bytes_saved});
}

void Journal::warn(std::string warning) {
  constexpr size_t kMostWarnings = 20;
  if (warnings_.size() < kMostWarnings && std::ranges::find(warnings_, warning) == warnings_.end()) {
    warnings_.push_back(std::move(warning));
  }
}

std::vector<Change> Journal::changes() const {
  constexpr size_t kExamples = 5;
  std::vector<Change> changes;
  for (const Step& step : steps_) {
    auto change = std::ranges::find(changes, step.rule->name, &Change::rule);
    if (change == changes.end()) change = changes.insert(change, {std::string(step.rule->name), step.rule->fidelity});
    ++change->count;
    change->bytes_saved += step.bytes_saved;
    if (change->examples.size() < kExamples) change->examples.push_back(step.subject);
  }
  return changes;
}

}  // namespace onnxsmith
