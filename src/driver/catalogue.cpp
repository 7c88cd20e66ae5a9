#include "driver/catalogue.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "onnxsmith/onnxsmith.h"
#include "transforms/opset/change_opset.h"
#include "transforms/minimize/compact_constants.h"
#include "transforms/simplify/dead_code.h"
#include "transforms/repair/declarations.h"
#include "transforms/edit/fix_dims.h"
#include "transforms/simplify/fold.h"
#include "transforms/edit/free_batch.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/edit/interface_edits.h"
#include "transforms/simplify/merge_nodes.h"
#include "transforms/minimize/narrow_types.h"
#include "precision/plan.h"
#include "transforms/repair/repair_reshape.h"
#include "transforms/repair/repair_structure.h"
#include "transforms/repair/repair_types.h"
#include "transforms/simplify/rule_out_branches.h"
#include "transforms/minimize/strip.h"
#include "transforms/simplify/weights.h"
#include "transforms/simplify/rules/rules.h"
#include "transforms/legalize/legal_rules.h"

namespace onnxsmith {

const std::vector<Rule>& builtin_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all = simplification_rules();
    for (const auto family :
         {resize_rules, operand_rules, type_rules, expansion_rules, nonstandard_rules, memory_rules})
      std::ranges::move(family(), std::back_inserter(all));
    return all;
  }();
  return rules;
}

const Rule& builtin_rule(std::string_view name) {
  return *std::ranges::find(builtin_rules(), name, [](const Rule& rule) { return rule.info.name; });
}

std::vector<const RuleInfo*> catalogue(std::span<const Rule> rules) {
  std::vector<const RuleInfo*> all{
      &kCollapseRepeats,
      &kRenameShadowingValues,
      &kNormalizeDefaultDomain,
      &kListInitializers,
      &kAddOpsetImports,
      &kSortNodes,
      &kNameNodes,
      &kBindSubgraphOutputs,
      &kRestoreFloat32,
      &kCastMixedFloats,
      &kFixReshapeTarget,
      &kRefreshValueInfo,
      &kCorrectOutputTypes,
      &kRemoveDeadNodes,
      &kRemoveDeadWeights,
      &kRemoveDeadFunctions,
      &kLiftConstants,
      &kMergeWeights,
      &kMergeNodes,
      &kFixDims,
      &kRaiseOpset,
      &kLowerOpset,
      &kInlineFunctions,
      &kFoldShapes,
      &kFoldConstants,
      &kMergeSizes,
      &kRuleOutBranch,
      &kShareTransposedWeights,
      &kConvertPrecision,
      &kCutGraph,
      &kFreeBatch,
      &kDropUnusedInputs,
      &kRenameValues,
      &kSetMetadata,
      &kNarrowTypes,
      &kCompactConstants,
      &kStripNotes,
      &kShortenNames,
  };
  for (const Rule& rule : rules) all.push_back(&rule.info);
  std::ranges::stable_sort(all, {}, &RuleInfo::phase);
  return all;
}

RuleFilter rule_filter_for(const OptimizeOptions& options, std::span<const Rule> rules,
                            std::vector<std::string>& warnings) {
  const auto lists = [](const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
  };
  RuleFilter filter;
  std::vector<std::string> known;
  for (const RuleInfo* rule : catalogue(rules)) {
    if (lists(known, rule->name))
      fail_usage("two rules are called {}\nRename the one in your rule file.", quote(rule->name));
    const std::string_view name = known.emplace_back(rule->name);
    const bool is_asked_for = lists(options.enable, name) || lists(options.only, name);
    const bool is_refused = lists(options.disable, name);
    if (is_asked_for && is_refused) fail_usage("the rule {} is both switched on and switched off\nName it once.", name);
    if (is_refused && rule->required)
      warnings.push_back(fmt::format("{} stays on: no valid model can be written without it", name));
    if (is_refused || ((rule->opt_in || (!options.only.empty() && !rule->is_users)) && !is_asked_for))
      filter.disabled.emplace(name);
  }
  for (const auto* names : {&options.enable, &options.disable, &options.only, &options.explain}) {
    for (const std::string& name : *names) {
      if (lists(known, name)) continue;
      fail_usage("there is no rule {}\nThe nearest are {}. `onnxsmith rules` lists all.", quote(name),
                 nearest_names(name, known));
    }
  }
  return filter;
}

std::vector<RuleDescription> rules() {
  constexpr std::array kPhaseNames{"repair", "edit", "simplify", "legalize", "minimize", "share", "precision"};
  std::vector<RuleDescription> descriptions;
  for (const RuleInfo* rule : catalogue(builtin_rules())) {
    descriptions.push_back({std::string(rule->name), kPhaseNames[static_cast<size_t>(rule->phase)],
                            std::string(rule->summary), rule->fidelity, rule->required, rule->opt_in});
  }
  return descriptions;
}

}  // namespace onnxsmith
