#include "pipeline/workpiece.h"

#include <fmt/format.h>

#include "analysis/summary.h"
#include "passes/declarations.h"
#include "passes/repair.h"
#include "passes/simplify.h"
#include "passes/weights.h"

namespace onnxsmith {

Workpiece::Workpiece(const std::filesystem::path& input, Permissions permissions)
    : loaded_(read_model(input)),
      before_(summarize(model(), loaded_.bytes)),
      inferrer_(model()),
      journal_(model(), std::move(permissions)) {
  for (const std::string& op_type : loaded_.notes.repeated_operators) {
    ++before_.nodes;
    ++before_.operators[op_type];
  }
  repair(model(), loaded_.notes, inferrer_, journal_);
}

void Workpiece::transform(const OptimizeOptions& options, std::span<const Rule> rules,
                          const DeclineListener& on_decline) {
  if (options.freeze_initializers) {
    model().graph().unlist_initializers();
    inferrer_.infer_model();
  }
  simplify(model(), rules, inferrer_, journal_, on_decline);
  share_transposed_weights(model(), inferrer_, journal_);
}

void Workpiece::finish() {
  correct_declarations(model(), {}, journal_);
  write_value_info(model(), inferrer_, journal_);
  // In a subgraph it may be a branch that is never taken.
  for (const auto& [node, problem] : inferrer_.contradictions()) {
    if (node->graph().is_main() && !node->is_erased())
      journal_.warn(fmt::format("the {} looks invalid: {}", node->describe(), problem));
  }
}

}  // namespace onnxsmith
