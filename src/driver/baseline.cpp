#include "driver/baseline.h"

#include "driver/engines.h"
#include "driver/pipeline.h"
#include "quantize/quantizer.h"
#include "rewrite/apply_rules.h"
#include "transforms/edit/interface_edits.h"
#include "transforms/edit/last_token.h"
#include "transforms/edit/remove_zipmap.h"
#include "transforms/legalize/legal_rules.h"
#include "verify/timing.h"

namespace onnxsmith {

namespace {

OriginalSource as_original(Context& context, const Input& input, const OptimizeOptions& options, OtherModel other) {
  static const Rule sort_top_k = sort_top_k_rule();
  const size_t repairs = context.journal.steps().size();
  if (options.remove_zipmap) remove_zipmaps(context);
  expose_cut(context, options);
  if (options.last_token_logits) pick_last_logits(context);
  context.constraints = input.target.target.get();
  if (context.constraints != nullptr) apply_rules(context, {&sort_top_k, 1});
  const bool runs_as_it_is = context.journal.steps().size() == repairs && input.file.encoding == Encoding::binary;
  Pipeline(input, options).run(Stage::declare, context);
  return {runs_as_it_is ? input.path : "", &context.model,  repairs > 0, input.target.target.get(),
          !options.freeze_initializers,    std::move(other)};
}

// The order of the runtime's sums follows its threads, and what calibration sees ends up in the file.
constexpr unsigned kCalibratingThreads = 4;

Engines engines_for(const Input& input, const OptimizeOptions& options, bool simulates) {
  const unsigned threads = quantizes(options) ? kCalibratingThreads : 0;
  std::unique_ptr<Engine> chosen = checked_engine_for(input, options.verification, threads);
  if (chosen->kind() == EngineKind::onnxruntime) return Engines(std::move(chosen));
  return {std::move(chosen), engine_for(input, {}, threads), simulates || quantizes(options)};
}

}  // namespace

Baseline::Baseline(std::unique_ptr<Context> repaired, const Input& input, const OptimizeOptions& options,
                   Purpose purpose, bool simulates, OtherModel other)
    : input_(input),
      sampling_(options.verification),
      context_(std::move(repaired)),
      verifier_(as_original(*context_, input, options, std::move(other)), engines_for(input, options, simulates),
                options.verification, purpose, simulates) {}

Timing Baseline::time(const Candidate& candidate) {
  Original& original = verifier_.original();
  const std::optional<std::string> obstacle = original.prepare();
  const std::optional<Side> result = obstacle ? std::nullopt : original.side_for(candidate, Arithmetic::native);
  if (!result)
    throw RuntimeFailure(RuntimeFailure::Cause::unavailable, obstacle.value_or("the runtime lacks an operator"));
  const Sample& sample = sample_for_timing(original);
  const Side source = original.native_side();
  const std::array models{timed_model(source, sample), timed_model(*result, sample, candidate.path)};
  const EngineSetup setup = chosen_engine(sampling_);
  const std::array engines{engine_for(input_, setup), engine_for(input_, setup)};
  const std::vector<RunTime> times = time_in_turn(models, engines);
  return {times[0], times[1], are_within_noise(times[0], times[1]), sample.description, engines[0]->name()};
}

}  // namespace onnxsmith
