#include "pipeline/workpiece.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/summary.h"
#include "passes/change_opset.h"
#include "passes/declarations.h"
#include "passes/fix_dims.h"
#include "passes/inline_functions.h"
#include "passes/repair.h"
#include "passes/simplify.h"
#include "passes/weights.h"
#include "pipeline/catalogue.h"
#include "targets/assessment.h"
#include "targets/opset_ceiling.h"
#include "targets/resize_rules.h"

namespace onnxsmith {

Workpiece::Workpiece(const std::filesystem::path& input, const OptimizeOptions& options, Permissions permissions)
    : options_(options),
      target_(find_target(options.target)),
      loaded_(read_model(input)),
      before_(summarize(model(), loaded_.bytes)),
      inferrer_(model()),
      journal_(model(), std::move(permissions)),
      folder_(options.fold_limit, journal_.permissions().uses_runtime
                                      ? std::optional(options.verification.runtime_library)
                                      : std::nullopt) {
  for (const std::string& op_type : loaded_.notes.repeated_operators) {
    ++before_.nodes;
    ++before_.operators[op_type];
  }
  fix_input_dims(model(), options_, journal_);
  repair(model(), loaded_.notes, inferrer_, journal_);
}

// Legalizing comes second, so that it is not spent on nodes that would have gone anyway.
void Workpiece::rewrite_within(const Limits* limits, std::span<const Rule> rules, const DeclineListener& on_decline) {
  journal_.limits = limits;
  if (limits != nullptr) inline_all_functions(model(), inferrer_, journal_);
  const auto first_legalizing =
      std::ranges::find(rules, Phase::legalize, [](const Rule& rule) { return rule.info.phase; });
  simplify(model(), {rules.begin(), first_legalizing}, folder_, inferrer_, journal_, on_decline);
  if (limits != nullptr || journal_.is_enabled(kResizeToConvTranspose))
    simplify(model(), rules, folder_, inferrer_, journal_, on_decline);
}

void Workpiece::transform(std::span<const Rule> rules, const DeclineListener& on_decline) {
  if (options_.freeze_initializers) {
    model().graph().unlist_initializers();
    inferrer_.infer_model();
  }
  if (options_.opset) {
    check_opset_request(model().graph().opset(), *options_.opset);
    const OpsetCeiling ceiling(*options_.opset);
    if (*options_.opset < model().graph().opset()) rewrite_within(&ceiling, rules, on_decline);
    journal_.limits = nullptr;
    change_opset(model(), *options_.opset, journal_);
    inferrer_.infer_model();
  }
  rewrite_within(target_.target.get(), rules, on_decline);
  explain_kept_resizes(model(), journal_);
  share_transposed_weights(model(), inferrer_, journal_);
}

bool Workpiece::settle_open_choices() {
  const size_t steps = journal_.steps().size();
  journal_.limits = target_.target.get();
  if (journal_.limits != nullptr) apply_rules(model(), {&builtin_rule("sort-top-k"), 1}, inferrer_, journal_);
  return journal_.steps().size() > steps;
}

TargetSummary Workpiece::assess(const FileFacts& file, std::vector<Finding>& findings) {
  target_.target->examine_model(model(), file, findings);
  inline_all_functions(model(), inferrer_, journal_);
  return assess_nodes(model(), target_, findings);
}

PrecisionChange& Workpiece::precision_change() {
  return precision_change_ ? *precision_change_ : precision_change_.emplace(model(), options_, inferrer_, journal_);
}

void Workpiece::finish() {
  correct_declarations(model(), {}, journal_);
  if (!options_.dims.empty() || !options_.input_shapes.empty()) fix_output_dims(model());
  write_value_info(model(), inferrer_, journal_);
  // In a subgraph it may be a branch that is never taken.
  for (const auto& [node, problem] : inferrer_.contradictions()) {
    if (node->graph().is_main() && !node->is_erased())
      journal_.warn(fmt::format("the {} looks invalid: {}", node->describe(), problem));
  }
}

}  // namespace onnxsmith
