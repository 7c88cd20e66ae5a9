#include "pipeline/blame.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "passes/fold.h"

namespace onnxsmith {

std::optional<Withdrawal> find_guilty_step(const Journal& journal, Permissions permissions,
                                           const std::function<bool(const Permissions&)>& differs) {
  std::vector<const Journal::Step*> steps;
  for (const Journal::Step& step : journal.steps()) {
    if (step.rule->can_be_withdrawn()) steps.push_back(&step);
  }
  const auto differs_after = [&](size_t count) {
    permissions.step_limit = count;
    return differs(permissions);
  };
  if (steps.empty() || differs_after(0)) return std::nullopt;
  size_t innocent = 0;
  for (size_t guilty = steps.size(); guilty - innocent > 1;) {
    const size_t middle = (innocent + guilty) / 2;
    (differs_after(middle) ? guilty : innocent) = middle;
  }
  return Withdrawal{std::string(steps[innocent]->rule->name), steps[innocent]->subject};
}

std::string withdraw_last(std::span<const Withdrawal> guilty, std::span<const RuleInfo* const> rules,
                          Permissions& permissions) {
  const Withdrawal& last = guilty.back();
  permissions.withdrawn.emplace(last.rule, last.node);
  const std::string finding = fmt::format("the rule {} changed the results at {}", last.rule, quote(last.node));

  // Folding nearly always gives the very numbers that the runtime would, and most other rewrites need it.
  const auto rounds = [](const RuleInfo* rule) {
    return rule->fidelity == Fidelity::rounding && rule->phase == Phase::simplify && rule->name != kFoldConstants.name;
  };
  const auto is_guilty_of_rounding = [&](const RuleInfo* rule) {
    return rounds(rule) && std::ranges::count(guilty, rule->name, &Withdrawal::rule) > 0;
  };
  // Two such rules are not both wrong, and finding each of the rest would take a search of its own.
  if (std::ranges::count_if(rules, is_guilty_of_rounding) > 1) {
    const size_t before = permissions.disabled.size();
    for (const RuleInfo* rule : rules) {
      if (rounds(rule)) permissions.disabled.emplace(rule->name);
    }
    if (permissions.disabled.size() > before)
      return finding +
             " too. The model seems to amplify rounding, so all simplifications that round were withdrawn. To keep "
             "them, give real --sample-inputs or a wider --tolerance";
  }

  // A rule that is guilty this often is likely to be guilty everywhere.
  constexpr std::ptrdiff_t kStrikes = 3;
  const bool is_struck_out = std::ranges::count(guilty, last.rule, &Withdrawal::rule) == kStrikes;
  if (is_struck_out) permissions.disabled.insert(last.rule);
  return finding + (is_struck_out ? ", and was withdrawn everywhere" : ", and was withdrawn there");
}

}  // namespace onnxsmith
