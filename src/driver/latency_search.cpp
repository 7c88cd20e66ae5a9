#include "driver/latency_search.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "driver/baseline.h"
#include "driver/catalogue.h"
#include "driver/engines.h"
#include "driver/pipeline.h"
#include "verify/timing.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kOpsetOfFusions = 23;

// Switching these makes some models faster, and others slower.
constexpr std::array<std::string_view, 12> kTwoEdgedRules{"fuse-attention",
                                                          "fuse-rotary-embedding",
                                                          "fuse-layer-normalization",
                                                          "fuse-rms-normalization",
                                                          "fuse-gelu",
                                                          "fuse-hard-swish",
                                                          "fuse-mish",
                                                          "merge-projections",
                                                          "cancel-transposes",
                                                          "matmul-to-gemm",
                                                          "unflatten-matmul",
                                                          "share-transposed-weights"};

// A result that can be timed.
struct Trial {
  std::vector<std::string_view> steps() const {
    std::vector<std::string_view> names;
    for (const Journal::Step& step : context->journal.steps()) names.push_back(step.rule->name);
    return names;
  }

  OptimizeOptions options;
  std::unique_ptr<Context> context;
  std::optional<Side> side;
};

class LatencySearch {
 public:
  LatencySearch(const std::filesystem::path& path, OptimizeOptions options, std::span<const Rule> rules)
      : options_(std::move(options)),
        rules_(rules),
        input_(read_input(path, options_, filter_for(options_))),
        baseline_(input_.repaired->clone(), input_, options_, Purpose::rewriting, false) {
    require_runnable_sizes(input_, options_);
  }

  FastestOptions run() {
    if (const std::optional<std::string>& obstacle = original().prepare())
      fail_input("--minimize latency must run the model: {}\nNothing was written. Leave the flag out.", *obstacle);
    best_ = std::make_unique<Trial>(trial_with(options_));
    if (!best_->side) fail_input("the runtime lacks an operator of the model\nGive its kernels with --custom-ops.");
    // A choice that cannot be timed is only passed over, so it must not be the model that fails.
    speedup_over(*best_, *best_);
    if (may_raise_opset()) {
      OptimizeOptions raised = options_;
      raised.opset = kOpsetOfFusions;
      consider(raised, fmt::format("--opset {}", kOpsetOfFusions));
    }
    for (const RuleInfo* rule : catalogue(rules_)) {
      if (std::ranges::count(kTwoEdgedRules, rule->name) > 0 && is_left_to_us(rule->name)) consider_switching(*rule);
    }
    return {best_->options, account()};
  }

 private:
  Original& original() { return baseline_.verifier().original(); }

  RuleFilter filter_for(const OptimizeOptions& options) const {
    std::vector<std::string> unheard;
    return rule_filter_for(options, rules_, unheard);
  }

  bool may_raise_opset() const {
    const std::int64_t opset = input_.repaired->model.graph().opset();
    const Target* target = input_.target.target.get();
    return !options_.opset && !options_.ir_version && opset > 0 && opset < kOpsetOfFusions &&
           (target == nullptr || target->newest_loadable_opset() >= kOpsetOfFusions);
  }

  bool is_left_to_us(std::string_view rule) const {
    return options_.only.empty() && std::ranges::count(options_.enable, rule) == 0 &&
           std::ranges::count(options_.disable, rule) == 0;
  }

  Trial trial_with(const OptimizeOptions& options) {
    Trial trial{options, input_.repaired->clone()};
    trial.context->journal.set_filter(filter_for(options));
    Pipeline pipeline(input_, options, rules_, folding_engine(options));
    for (const Stage stage : {Stage::transform, Stage::convert, Stage::declare, Stage::conclude})
      pipeline.run(stage, *trial.context);
    trial.side = original().side_for(Candidate::of(*trial.context), Arithmetic::native);
    return trial;
  }

  // 1 within the noise.
  double speedup_over(const Trial& present, const Trial& other) {
    const Sample& sample = sample_for_timing(original());
    const std::array models{timed_model(*present.side, sample), timed_model(*other.side, sample)};
    const EngineSetup setup = chosen_engine(options_.verification);
    const std::array engines{engine_for(input_, setup), engine_for(input_, setup)};
    const std::vector<RunTime> times = time_in_turn(models, engines);
    return are_within_noise(times[0], times[1]) ? 1 : times[0].seconds / times[1].seconds;
  }

  void consider_switching(const RuleInfo& rule) {
    if (!rule.opt_in && std::ranges::count(best_->steps(), rule.name) == 0) return;
    OptimizeOptions switched = best_->options;
    (rule.opt_in ? switched.enable : switched.disable).emplace_back(rule.name);
    consider(switched, fmt::format("--{} {}", rule.opt_in ? "enable" : "disable", rule.name));
  }

  void consider(const OptimizeOptions& options, const std::string& flag) {
    if (options_.progress) options_.progress("timing " + flag, 0);
    try {
      auto trial = std::make_unique<Trial>(trial_with(options));
      if (!trial->side || trial->steps() == best_->steps()) return;
      // Of many choices, one may be lucky once.
      double speedup = speedup_over(*best_, *trial);
      if (speedup > 1) speedup = std::min(speedup, speedup_over(*best_, *trial));
      findings_.push_back(speedup == 1 ? flag + " is within the noise"
                                       : fmt::format("{} runs {:.2f} times as fast", flag, speedup));
      if (speedup <= 1) return;
      best_ = std::move(trial);
      flags_.push_back(flag);
    } catch (const Error&) {
      findings_.push_back(flag + " does not apply");
    } catch (const RuntimeFailure&) {
      findings_.push_back(flag + " does not run");
    }
  }

  std::string account() {
    if (findings_.empty()) return "--minimize latency found no choice to time, so the result is the same without it.";
    return fmt::format(
        "--minimize latency chose by timing {} on this machine, so another may get another result: {}. For these bytes "
        "anywhere, {}.",
        sample_for_timing(original()).description, join(findings_, "; "),
        flags_.empty() ? "leave the flag out" : "give " + join(flags_, " ") + " in its place");
  }

  const OptimizeOptions options_;
  std::span<const Rule> rules_;
  Input input_;
  Baseline baseline_;
  std::unique_ptr<Trial> best_;
  std::vector<std::string> findings_;
  std::vector<std::string> flags_;
};

}  // namespace

FastestOptions fastest_options(const std::filesystem::path& input, const OptimizeOptions& options,
                               std::span<const Rule> rules) {
  OptimizeOptions plain = options;
  plain.minimize.reset();
  try {
    return LatencySearch(input, std::move(plain), rules).run();
  } catch (const RuntimeFailure& failure) {
    fail_input("--minimize latency must run the model: {}\nNothing was written. Leave the flag out.", failure.what());
  }
}

}  // namespace onnxsmith
