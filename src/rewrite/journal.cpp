#include "rewrite/journal.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace onnxsmith {

bool Journal::allows(const RuleInfo& rule, std::string_view subject) const {
  if (!is_enabled(rule)) return false;
  if (!rule.can_be_withdrawn) return true;
  return withdrawable_steps_ < filter_.step_limit &&
         (filter_.withdrawn.empty() || !filter_.withdrawn.contains({std::string(rule.name), std::string(subject)}));
}

std::vector<Journal::Missed> Journal::missed() const {
  std::vector<Missed> standing;
  for (const auto& [id, entry] : missed_) {
    if (!model_->node(id).is_erased()) standing.push_back(entry);
  }
  return standing;
}

void Journal::record(const RuleInfo& rule, std::string subject, std::int64_t bytes_saved, bool is_proved_exact) {
  withdrawable_steps_ += rule.can_be_withdrawn ? 1 : 0;
  steps_.push_back({&rule, std::move(subject), bytes_saved, is_proved_exact ? Fidelity::exact : rule.fidelity});
}

void Journal::warn(std::string warning) {
  if (known_warnings_.insert(warning).second) warnings_.push_back(std::move(warning));
}

std::vector<std::string> Journal::warnings() const {
  constexpr size_t kMostWarnings = 20;
  if (warnings_.size() <= kMostWarnings) return warnings_;
  std::vector<std::string> shown(warnings_.begin(), warnings_.begin() + kMostWarnings);
  shown.push_back(fmt::format("and {}", counted(warnings_.size() - kMostWarnings, "more warning")));
  return shown;
}

std::vector<Change> Journal::changes() const {
  constexpr size_t kExamples = 5;
  std::vector<Change> changes;
  for (const Step& step : steps_) {
    auto change = std::ranges::find(changes, step.rule->name, &Change::rule);
    if (change == changes.end()) change = changes.insert(change, {std::string(step.rule->name), step.fidelity});
    change->fidelity = std::max(change->fidelity, step.fidelity);
    ++change->count;
    change->bytes_saved += step.bytes_saved;
    if (change->examples.size() < kExamples) change->examples.push_back(step.subject);
  }
  return changes;
}

}  // namespace onnxsmith
