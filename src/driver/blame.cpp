#include "driver/blame.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "transforms/simplify/fold.h"

namespace onnxsmith {

std::optional<Withdrawal> find_faulty_step(const Journal& journal, RuleFilter filter,
                                           const std::function<bool(const RuleFilter&)>& differs) {
  std::vector<const Journal::Step*> steps;
  for (const Journal::Step& step : journal.steps()) {
    if (step.rule->can_be_withdrawn) steps.push_back(&step);
  }
  const auto differs_after = [&](size_t count) {
    filter.step_limit = count;
    return differs(filter);
  };
  if (steps.empty() || differs_after(0)) return std::nullopt;
  size_t sound = 0;
  for (size_t faulty = steps.size(); faulty - sound > 1;) {
    const size_t middle = (sound + faulty) / 2;
    if (differs_after(middle)) {
      faulty = middle;
    } else {
      sound = middle;
    }
  }
  return Withdrawal{std::string(steps[sound]->rule->name), steps[sound]->subject};
}

std::string withdraw_last(std::span<const Withdrawal> faulty, std::span<const RuleInfo* const> rules,
                          RuleFilter& filter) {
  const Withdrawal& last = faulty.back();
  filter.withdrawn.emplace(last.rule, last.node);
  const std::string finding = fmt::format("the rule {} changed the results at {}", last.rule, quote(last.node));

  // Folding nearly always gives the very numbers that the runtime would, and most other rewrites need it.
  const auto rounds = [](const RuleInfo* rule) {
    return rule->fidelity == Fidelity::rounding && rule->phase == Phase::simplify && rule->name != kFoldConstants.name;
  };
  const auto was_faulty_by_rounding = [&](const RuleInfo* rule) {
    return rounds(rule) && std::ranges::count(faulty, rule->name, &Withdrawal::rule) > 0;
  };
  // Two such rules are not both wrong, and finding each of the rest would take a search of its own.
  if (std::ranges::count_if(rules, was_faulty_by_rounding) > 1) {
    const size_t before = filter.disabled.size();
    for (const RuleInfo* rule : rules) {
      if (rounds(rule)) filter.disabled.emplace(rule->name);
    }
    if (filter.disabled.size() > before)
      return finding +
             " too. The model seems to amplify rounding, so all simplifications that round were withdrawn. To keep "
             "them, give real --sample-inputs or a wider --tolerance";
  }

  // A rule that is faulty this often is likely to be faulty everywhere.
  constexpr std::ptrdiff_t kStrikes = 3;
  const bool is_struck_out = std::ranges::count(faulty, last.rule, &Withdrawal::rule) == kStrikes;
  if (is_struck_out) filter.disabled.insert(last.rule);
  return finding + (is_struck_out ? ", and was withdrawn everywhere" : ", and was withdrawn there");
}

}  // namespace onnxsmith
