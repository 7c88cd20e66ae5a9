#include "driver/bench.h"

#include <deque>

#include "base/fail.h"
#include "base/text.h"
#include "driver/baseline.h"
#include "driver/engines.h"
#include "driver/guarded.h"
#include "driver/pipeline.h"
#include "ir/interface.h"
#include "platform/temporary_file.h"
#include "verify/timing.h"

namespace onnxsmith {
namespace {

std::vector<OperatorTime> profile(Engine& engine, const TimedModel& model) {
  constexpr int kRuns = 4;
  const TemporaryFile place;
  Session& session = engine.load({.path = model.path, .optimization = Optimization::timed, .profile = place.path()});
  for (int run = 0; run < kRuns; ++run) session.run(model.feeds, model.outputs);
  return session.operator_times();
}

void require_same_inputs(const Input& first, const Input& other) {
  for (const Value* input : required_inputs(other.file.model->graph())) {
    if (find_input(first.file.model->graph(), input->name()) == nullptr)
      fail_usage("{} takes the input {}, which {} lacks\nTime them one by one.", quote(other.path.string()),
                 quote(input->name()), quote(first.path.string()));
  }
}

BenchReport run_bench(std::span<const std::filesystem::path> paths, const VerifyOptions& sampling) {
  const OptimizeOptions options{.verification = sampling};
  const EngineSetup setup = chosen_engine(sampling);
  std::deque<Input> inputs;
  for (const std::filesystem::path& path : paths) inputs.push_back(read_input(path, options));
  for (const Input& input : inputs) require_same_inputs(inputs.front(), input);
  Baseline baseline(inputs.front().repaired->clone(), inputs.front(), options, Purpose::rewriting, false);
  Original& original = baseline.verifier().original();
  if (const std::optional<std::string>& obstacle = original.prepare()) fail_input("{}\nNothing was timed.", *obstacle);
  const Sample& sample = sample_for_timing(original);

  std::deque<Side> sides;
  std::vector<TimedModel> models;
  std::vector<std::unique_ptr<Engine>> engines;
  for (const Input& input : inputs) {
    Pipeline(input, options).run(Stage::declare, *input.repaired);
    const std::filesystem::path file = input.file.encoding == Encoding::binary ? input.path : "";
    const std::optional<Side> side = original.side_for({input.repaired->model, file}, Arithmetic::native);
    if (!side)
      fail_input("the runtime lacks an operator of {}\nGive its kernels with --custom-ops.",
                 quote(input.path.string()));
    models.push_back(timed_model(sides.emplace_back(*side), sample, file));
    engines.push_back(engine_for(input, setup));
  }
  const std::vector<RunTime> times = time_in_turn(models, engines);
  BenchReport report{engines.front()->version(), engines.front()->provider(), sample.description,
                     engines.front()->name()};
  for (size_t i = 0; i < paths.size(); ++i)
    report.models.push_back(
        {paths[i], times[i], are_within_noise(times.front(), times[i]), profile(*engines[i], models[i])});
  return report;
}

}  // namespace

BenchReport bench(std::span<const std::filesystem::path> paths, const VerifyOptions& sampling) {
  return guarded([&] {
    try {
      return run_bench(paths, sampling);
    } catch (const RuntimeFailure& failure) {
      fail_input("a model could not be timed: {}\n`onnxsmith check` may say why.", failure.what());
    }
  });
}

}  // namespace onnxsmith
