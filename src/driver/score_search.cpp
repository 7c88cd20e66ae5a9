#include "driver/score_search.h"

#include <algorithm>

#include "base/fail.h"
#include "driver/catalogue.h"
#include "driver/workpiece.h"

namespace onnxsmith {

OptimizeOptions best_scoring_options(const std::filesystem::path& input, OptimizeOptions options,
                                  std::span<const Rule> rules) {
  // From here on, arithmetic takes 8-bit integers.
  constexpr std::int64_t kRichOpset = 14;
  // A stored element costs 1, and a computed one its bytes, so only the size of the file bounds folding.
  constexpr std::uint64_t kFoldLimit = 100'000;
  options.minimize = Minimize::memory;
  std::vector<OptimizeOptions> variants(4, options);
  variants[0].fold_limit = variants[1].fold_limit = options.fold_limit.value_or(kFoldLimit);
  variants[1].opset = options.opset.value_or(kRichOpset);
  variants[3].only.clear();
  for (const RuleInfo* rule : catalogue(rules)) {
    if (!rule->required && !rule->is_users && std::ranges::count(options.enable, rule->name) == 0)
      variants[3].disable.emplace_back(rule->name);
  }

  std::optional<size_t> best;
  NeuroGolfScore best_score;
  for (size_t i = 0; i < variants.size(); ++i) {
    std::vector<std::string> unheard;
    Workpiece work(input, variants[i], rule_filter_for(variants[i], rules, unheard));
    if (i == 1 && (options.opset || work.model().graph().opset() >= kRichOpset)) continue;
    try {
      work.transform(rules);
    } catch (const Error&) {
      if (i != 1) throw;
      continue;
    }
    work.finish();
    const NeuroGolfScore score = *work.summarize_result().neurogolf;
    if (score.score > best_score.score) best = i;
    if (best == i || i == 0) best_score = score;
  }
  if (!best)
    fail_input(
        "the NeuroGolf scorer would refuse the result: {}\nNothing was written. Change the model; `onnxsmith check "
        "--target neurogolf` names the nodes.",
        best_score.reason);
  return variants[*best];
}

}  // namespace onnxsmith
