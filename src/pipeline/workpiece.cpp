#include "pipeline/workpiece.h"

#include <fmt/format.h>

#include "analysis/summary.h"
#include "passes/declarations.h"
#include "passes/fix_dims.h"
#include "passes/raise_opset.h"
#include "passes/repair.h"
#include "passes/simplify.h"
#include "passes/weights.h"

namespace onnxsmith {

Workpiece::Workpiece(const std::filesystem::path& input, const OptimizeOptions& options, Permissions permissions)
    : options_(options),
      loaded_(read_model(input)),
      before_(summarize(model(), loaded_.bytes)),
      inferrer_(model()),
      journal_(model(), std::move(permissions)) {
  for (const std::string& op_type : loaded_.notes.repeated_operators) {
    ++before_.nodes;
    ++before_.operators[op_type];
  }
  fix_input_dims(model(), options_, journal_);
  repair(model(), loaded_.notes, inferrer_, journal_);
}

void Workpiece::transform(std::span<const Rule> rules, const DeclineListener& on_decline) {
  if (options_.freeze_initializers) model().graph().unlist_initializers();
  if (options_.opset) raise_opset(model(), *options_.opset, journal_);
  if (options_.freeze_initializers || options_.opset) inferrer_.infer_model();
  ConstantFolder folder(options_.fold_limit, options_.verification.runtime_library);
  simplify(model(), rules, folder, inferrer_, journal_, on_decline);
  share_transposed_weights(model(), inferrer_, journal_);
}

PrecisionChange& Workpiece::precision_change() {
  return precision_change_ ? *precision_change_ : precision_change_.emplace(model(), options_, inferrer_, journal_);
}

void Workpiece::finish() {
  correct_declarations(model(), {}, journal_);
  if (!options_.dims.empty() || !options_.input_shapes.empty()) fix_output_dims(model());
  write_value_info(model(), inferrer_, journal_);
  // In a subgraph it may be a branch that is never taken.
  for (const auto& [node, problem] : inferrer_.contradictions()) {
    if (node->graph().is_main() && !node->is_erased())
      journal_.warn(fmt::format("the {} looks invalid: {}", node->describe(), problem));
  }
}

}  // namespace onnxsmith
