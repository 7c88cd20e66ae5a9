#include "driver/rule_passes.h"

#include <algorithm>
#include <utility>

#include "rewrite/apply_rules.h"
#include "targets/opset_ceiling.h"
#include "targets/runtime_provider.h"
#include "transforms/legalize/resize_rules.h"
#include "transforms/minimize/narrow_types.h"
#include "transforms/opset/change_opset.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/simplify/rules/rules.h"
#include "transforms/simplify/simplify.h"

namespace onnxsmith {

namespace {

std::span<const Rule> up_to(Phase last, std::span<const Rule> rules) {
  return {rules.begin(), std::ranges::find_if(rules, [&](const Rule& rule) { return rule.info.phase > last; })};
}

// For rules that run as a part of other work, and whose refusals would mean nothing to the user.
void apply_quietly(Context& context, std::span<const Rule> rules) {
  DeclineListener listener = std::exchange(context.on_decline, nullptr);
  apply_rules(context, rules);
  context.on_decline = std::move(listener);
}

// Returns whether any applied.
bool run_users_rules(Context& context, std::span<const Rule> users_rules) {
  static const std::vector<Rule> casts = cast_rules();
  if (users_rules.empty()) return false;
  const size_t steps = context.journal.steps().size();
  apply_rules(context, users_rules);
  if (context.journal.steps().size() == steps) return false;
  // A replacement gives its constants their type with CastLike.
  apply_quietly(context, casts);
  return true;
}

}  // namespace

Pass ban_removed_operators(std::span<const Rule> users_rules) {
  const auto run = [=](Context& context) {
    for (const Rule& rule : users_rules) {
      if (rule.removes_operator && rule.roots.front() != Op::Other && context.journal.is_enabled(rule.info))
        context.unwanted_operators.insert(rule.roots.front());
    }
  };
  return {"ban removed operators", {}, run};
}

Pass apply_users_rules(std::span<const Rule> users_rules) {
  return {"apply the user's rules", {}, [=](Context& context) { run_users_rules(context, users_rules); }};
}

Pass apply_users_rules_and_tidy(std::span<const Rule> users_rules, ConstantFolder& folder) {
  const auto run = [users_rules, tidy = simplification({}, folder)](Context& context) {
    if (run_users_rules(context, users_rules)) run_pass(tidy, context);
  };
  return {"apply the user's rules again", {}, run};
}

Pass simplify_within(const Constraints* constraints, std::span<const Rule> rules, ConstantFolder& folder) {
  const Pass simplify = simplification(up_to(Phase::simplify, rules), folder);
  const Pass legalize = simplification(up_to(Phase::legalize, rules), folder);
  const auto run = [=](Context& context) {
    context.constraints = constraints;
    if (constraints != nullptr) inline_all_functions(context);
    run_pass(simplify, context);
    // Legalizing comes second, so that it is not spent on nodes that would have gone anyway.
    if (constraints != nullptr || context.journal.is_enabled(kResizeToConvTranspose)) run_pass(legalize, context);
  };
  return {"simplify and legalize", simplify.rewrites, run};
}

Pass move_to_opset(std::int64_t opset, std::span<const Rule> rules, ConstantFolder& folder) {
  constexpr std::int64_t kFirstWithoutRetired = 10;
  constexpr std::int64_t kFirstWithoutTfHalfPixel = 13;
  const auto run = [opset, rules, &folder](Context& context) {
    const std::int64_t present = context.model.graph().opset();
    check_opset_request(present, opset);
    if (opset < present) {
      const OpsetCeiling ceiling(opset);
      run_pass(simplify_within(&ceiling, rules, folder), context);
      context.constraints = nullptr;
    }
    if (present < kFirstWithoutTfHalfPixel && opset >= kFirstWithoutTfHalfPixel)
      apply_quietly(context, {&retire_tf_half_pixel(), 1});
    change_opset(context, opset);
    context.inferrer.infer_model();
    if (present > 0 && present < kFirstWithoutRetired && opset >= kFirstWithoutRetired)
      replace_retired_operators(context);
  };
  return {"change the opset", {&kRaiseOpset, &kLowerOpset}, run};
}

Pass minimize_memory(const Target* target, std::span<const Rule> rules, ConstantFolder& folder) {
  const auto run = [target, simplify = simplification(rules, folder)](Context& context) {
    static const Cpu cpu;
    const AlsoOnCpu constraints(target != nullptr ? *target : static_cast<const Target&>(cpu));
    const Constraints* earlier = std::exchange(context.constraints, &constraints);
    inline_all_functions(context);
    // Narrower types allow the work to be done in another order, which in turn allows narrower types.
    for (int round = 0; round < 2; ++round) {
      run_pass(simplify, context);
      narrow_types(context);
    }
    run_pass(simplify, context);
    context.constraints = earlier;
  };
  return {"minimize memory", {&kNarrowTypes}, run};
}

}  // namespace onnxsmith
