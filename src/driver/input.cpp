#include "driver/input.h"

#include <cstdlib>

#include "analysis/figures.h"
#include "analysis/summary.h"
#include "driver/assess.h"
#include "driver/pipeline.h"

namespace onnxsmith {

Input read_input(const std::filesystem::path& path, const OptimizeOptions& options, RuleFilter filter) {
  return repair_input(path, read_model(path), options, std::move(filter));
}

Input repair_input(std::filesystem::path path, LoadedModel file, const OptimizeOptions& options, RuleFilter filter) {
  Input input{std::move(path), std::move(file), find_target(options.target)};
  Model& model = *input.file.model;
  input.summary = summarize(input.file);
  input.repaired = std::make_unique<Context>(model, std::move(filter));
  input.repaired->checks_passes = std::getenv("ONNXSMITH_CHECK_PASSES") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  Pipeline(input, options).run(Stage::repair, *input.repaired);

  if (options.minimize == Minimize::memory && model.functions.empty())
    input.summary.intermediate_bytes = figures_of(model.graph()).intermediate_bytes.value;
  if (const Scorer* scorer = input.target.scorer()) {
    Scored scored = scorer->score(model, file_facts(input.path, input.file));
    input.summary.neurogolf = std::move(scored.score);
    input.scored_values = std::move(scored.values);
  }
  return input;
}

}  // namespace onnxsmith
