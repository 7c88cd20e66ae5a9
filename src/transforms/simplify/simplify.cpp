#include "transforms/simplify/simplify.h"

#include "rewrite/apply_rules.h"
#include "transforms/simplify/dead_code.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/simplify/merge_nodes.h"
#include "transforms/simplify/rule_out_branches.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {
namespace {

void fold_constants(Context& context, ConstantFolder& folder) {
  const size_t steps = context.journal.steps().size();
  folder.fold(context);
  // Equal results must merge before the rules give each copy of a weight its own scale.
  if (context.journal.steps().size() > steps) merge_weights(context);
}

// One round, in order. The model is inferred again between rounds.
std::vector<Pass> round_of_passes(std::span<const Rule> rules, ConstantFolder& folder) {
  return {
      {"remove dead code", {&kRemoveDeadNodes, &kRemoveDeadWeights, &kRemoveDeadFunctions}, remove_dead_code},
      {"inline functions", {&kInlineFunctions}, inline_functions},
      {"lift constants", {&kLiftConstants}, lift_constants},
      {"fold shapes", {&kFoldShapes}, fold_shapes},
      {"merge sizes", {&kMergeSizes}, merge_sizes},
      {"merge weights", {&kMergeWeights}, merge_weights},
      // Twin computations merge before folding, so that they are weighed as one.
      {"merge nodes", {&kMergeNodes}, merge_nodes},
      {"fold constants", {&kFoldConstants}, [&folder](Context& context) { fold_constants(context, folder); }},
      {"merge nodes", {}, merge_nodes},
      {"local rules", {}, [rules](Context& context) { apply_rules(context, rules); }},
  };
}

void repeat_until_settled(Context& context, std::span<const Pass> round, const Pass& last_resort) {
  // Real models settle in a handful of rounds.
  constexpr int kMostRounds = 32;
  for (int count = 0; count < kMostRounds; ++count) {
    const size_t steps = context.journal.steps().size();
    for (const Pass& pass : round) run_pass(pass, context);
    if (context.journal.steps().size() == steps) run_pass(last_resort, context);
    if (context.journal.steps().size() == steps) break;
    context.inferrer.infer_model();
  }
}

}  // namespace

Pass simplification(std::span<const Rule> rules, ConstantFolder& folder) {
  const std::vector<Pass> round = round_of_passes(rules, folder);
  // This one is costly, and sees most once all else has settled.
  const Pass last_resort{"rule out branches", {&kRuleOutBranch}, rule_out_branches};

  Pass whole{"simplify", {}, [=](Context& context) { repeat_until_settled(context, round, last_resort); }};
  for (const Pass& pass : round)
    whole.rewrites.insert(whole.rewrites.end(), pass.rewrites.begin(), pass.rewrites.end());
  whole.rewrites.insert(whole.rewrites.end(), last_resort.rewrites.begin(), last_resort.rewrites.end());
  return whole;
}

}  // namespace onnxsmith
