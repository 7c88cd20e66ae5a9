#include "transforms/simplify/simplify.h"

#include "transforms/simplify/dead_code.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/simplify/merge_nodes.h"
#include "transforms/simplify/rule_out_branches.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {

void simplify(Model& model, std::span<const Rule> rules, ConstantFolder& folder, Inferrer& inferrer, Journal& journal,
              const DeclineListener& on_decline) {
  // Real models settle in a handful of rounds.
  constexpr int kMostRounds = 32;
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t steps = journal.steps().size();
    remove_dead_code(model, journal);
    inline_functions(model, inferrer, journal);
    lift_constants(model, journal);
    fold_shapes(model, journal);
    merge_sizes(model, journal);
    merge_weights(model, journal);
    // Before folding, so that twin computations are weighed as one.
    merge_nodes(model, journal);
    const size_t steps_before_folding = journal.steps().size();
    folder.fold(model, journal);
    // Before the rules, which would give each copy of a weight its own scale.
    if (journal.steps().size() > steps_before_folding) merge_weights(model, journal);
    merge_nodes(model, journal);
    apply_rules(model, rules, inferrer, journal, on_decline);
    // It is costly, and sees most once all else has settled.
    if (journal.steps().size() == steps) rule_out_branches(model, inferrer, journal);
    if (journal.steps().size() == steps) break;
    inferrer.infer_model();
  }
}

}  // namespace onnxsmith
