#include "driver/suggestions.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "transforms/opset/change_opset.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {
namespace {

void suggest_freezing(const Graph& graph, std::vector<std::string>& suggestions) {
  constexpr std::ptrdiff_t kMany = 5;
  const std::ptrdiff_t count = std::ranges::count_if(graph.inputs(), &Value::is_initializer);
  if (count < kMany) return;
  suggestions.push_back(
      fmt::format("{} initializers are also inputs, so they were left as they are. If you never feed them, "
                  "--freeze-initializers lets them be optimised.",
                  with_commas(count)));
}

std::int64_t saved_by(const RuleInfo& rule, const Journal& journal) {
  std::int64_t saved = 0;
  for (const Journal::Step& step : journal.steps()) saved += step.rule == &rule ? step.bytes_saved : 0;
  return saved;
}

void mention_shared_halves(const Graph& graph, const Journal& journal, std::vector<std::string>& suggestions) {
  constexpr std::int64_t kLarge = 1 << 20;
  bool shares_halves = false;
  for_each_value(graph, [&](const Value& value) {
    shares_halves = shares_halves || (value.stored && value.dtype() == DType::float16 && value.uses().size() > 1 &&
                                      value.stored->tensor.byte_size() >= kLarge);
  });
  if (!shares_halves || saved_by(kMergeWeights, journal) < kLarge) return;
  suggestions.push_back(
      fmt::format("Equal fp16 weights are now stored once, and ONNX Runtime's CPU provider may then convert them on "
                  "every run. --time measures that, and --disable {} undoes it.",
                  kMergeWeights.name));
}

void mention_shared_transposes(const Journal& journal, std::vector<std::string>& suggestions) {
  const std::int64_t saved = saved_by(kShareTransposedWeights, journal);
  if (saved <= 0) return;
  suggestions.push_back(
      fmt::format("{} of weights are now stored once and transposed, which costs time in loading or running. "
                  "--time measures that, and --disable {} undoes it.",
                  format_bytes(saved), kShareTransposedWeights.name));
}

// One for each opset that adds a fusion, counting those of the lower ones too.
void suggest_opsets(const Journal& journal, std::vector<std::string>& suggestions) {
  std::map<std::pair<std::int64_t, Op>, std::pair<size_t, std::int64_t>> gains;
  for (const Journal::Missed& missed : journal.missed()) {
    auto& [count, nodes] = gains[{missed.opset, missed.op}];
    ++count;
    nodes += missed.nodes_saved;
  }
  std::vector<std::string> fusions;
  std::int64_t saved = 0;
  std::int64_t last_opset = 0;
  for (const auto& [key, gain] : gains) {
    if (std::exchange(last_opset, key.first) == key.first) suggestions.pop_back();
    fusions.push_back(fmt::format("{} {}", with_commas(gain.first), name_of(key.second)));
    saved += gain.second;
    suggestions.push_back(fmt::format("--opset {} would fuse {}, and leave about {} fewer.", key.first,
                                      join(fusions, " and "), counted(saved, "node")));
  }
}

}  // namespace

std::vector<std::string> suggestions_for(const Context& result) {
  const Graph& graph = result.model.graph();
  const Journal& journal = result.journal;
  std::vector<std::string> suggestions;
  suggest_freezing(graph, suggestions);
  mention_shared_transposes(journal, suggestions);
  mention_shared_halves(graph, journal, suggestions);
  const auto unused = std::ranges::find_if(
      graph.inputs(), [](const Value* input) { return input->uses().empty() && !input->is_initializer(); });
  if (unused != graph.inputs().end())
    suggestions.push_back(
        fmt::format("Nothing reads the input {}; --drop-unused-inputs removes it.", quote((*unused)->name())));
  // A target or a lower opset is chosen for a reason.
  if (result.constraints == nullptr && std::ranges::count(journal.steps(), &kLowerOpset, &Journal::Step::rule) == 0)
    suggest_opsets(journal, suggestions);
  return suggestions;
}

}  // namespace onnxsmith
