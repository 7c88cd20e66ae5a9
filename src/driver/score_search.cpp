#include "driver/score_search.h"

#include <algorithm>

#include "base/fail.h"
#include "driver/assess.h"
#include "driver/catalogue.h"
#include "driver/pipeline.h"

namespace onnxsmith {

namespace {

// From this opset on, arithmetic takes 8-bit integers.
constexpr std::int64_t kRichOpset = 14;
// A stored element costs 1 and a computed one its bytes, so only the size of the file bounds folding.
constexpr std::uint64_t kGenerousFoldLimit = 100'000;

struct Variant {
  OptimizeOptions options;
  bool raises_opset = false;  // of its own accord, so it is left out where that cannot be done or gains nothing
};

OptimizeOptions without_rewriting(OptimizeOptions options, std::span<const Rule> rules) {
  options.only.clear();
  for (const RuleInfo* rule : catalogue(rules)) {
    if (!rule->required && !rule->is_users && std::ranges::count(options.enable, rule->name) == 0)
      options.disable.emplace_back(rule->name);
  }
  return options;
}

// Of two with the same score, the earlier is taken.
std::vector<Variant> variants_of(OptimizeOptions options, std::span<const Rule> rules) {
  options.minimize = Minimize::memory;
  OptimizeOptions folding = options;
  folding.fold_limit = options.fold_limit.value_or(kGenerousFoldLimit);
  std::vector<Variant> variants{{folding}};
  if (!options.opset) {
    folding.opset = kRichOpset;
    variants.push_back({folding, true});
  }
  variants.push_back({options});
  variants.push_back({without_rewriting(options, rules)});
  return variants;
}

// The variants differ in their repairs too, so each reads the file. A scorer takes only small ones.
std::optional<NeuroGolfScore> score_of(const Variant& variant, const std::filesystem::path& path,
                                       std::span<const Rule> rules) {
  const OptimizeOptions& options = variant.options;
  std::vector<std::string> unheard;
  const Input input = read_input(path, options, rule_filter_for(options, rules, unheard));
  Context& context = *input.repaired;
  if (variant.raises_opset && context.model.graph().opset() >= kRichOpset) return std::nullopt;
  Pipeline pipeline(input, options, rules, folding_engine(options));
  try {
    pipeline.run(Stage::transform, context);
  } catch (const Error&) {
    if (variant.raises_opset) return std::nullopt;
    throw;
  }
  pipeline.run(Stage::declare, context);
  return summarize_result(context.model, input.target, options).neurogolf;
}

}  // namespace

OptimizeOptions best_scoring_options(const std::filesystem::path& input, const OptimizeOptions& options,
                                     std::span<const Rule> rules) {
  std::optional<OptimizeOptions> best;
  std::optional<double> best_score;  // a refused model has none
  std::string first_refusal;
  for (const Variant& variant : variants_of(options, rules)) {
    const std::optional<NeuroGolfScore> score = score_of(variant, input, rules);
    if (!score) continue;
    if (first_refusal.empty()) first_refusal = score->reason;
    if (score->score <= best_score) continue;
    best = variant.options;
    best_score = score->score;
  }
  if (!best)
    fail_input(
        "the NeuroGolf scorer would refuse the result: {}\nNothing was written. Change the model; `onnxsmith check "
        "--target neurogolf` names the nodes.",
        first_refusal);
  return *best;
}

}  // namespace onnxsmith
