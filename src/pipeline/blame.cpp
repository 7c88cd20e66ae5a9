#include "pipeline/blame.h"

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

}  // namespace onnxsmith
