#include "driver/input.h"

#include <cstdlib>

#include "analysis/figures.h"
#include "analysis/summary.h"
#include "base/fail.h"
#include "driver/assess.h"
#include "driver/pipeline.h"

namespace onnxsmith {

Input read_input(const std::filesystem::path& path, const OptimizeOptions& options, RuleFilter filter) {
  return repair_input(path, read_model(path), options, std::move(filter));
}

void require_runnable_sizes(const Input& input, const OptimizeOptions& options) {
  const auto first_failure = [](const Input& each) -> std::optional<std::string> {
    for (const auto& [node, problem] : each.repaired->inferrer.contradictions()) {
      if (node->graph().is_main() && !node->is_erased())
        return fmt::format("the {} cannot run: {}", node->describe(), problem);
    }
    return std::nullopt;
  };
  const bool sets_sizes = !options.dims.empty() || !options.input_shapes.empty();
  const std::optional<std::string> failure = sets_sizes ? first_failure(input) : std::nullopt;
  if (!failure || first_failure(read_input(input.path, {}))) return;
  fail_usage(
      "with the sizes that were given, {}\nNothing was written. Give other sizes, or export the model with these.",
      *failure);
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
