#include "verify/optimizer_check.h"

#include <algorithm>

#include "base/fail.h"
#include "verify/comparison.h"

namespace onnxsmith {
namespace {

// The optimiser turns these into integer kernels, which round otherwise.
bool is_quantized(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    found = found || node.op_type == "DequantizeLinear" || node.op_type == "MatMulNBits";
  });
  return found;
}

bool has_bfloat16(const Graph& graph) {
  bool found = false;
  for_each_graph(graph, [&](const Graph& each) {
    for_each_value(each, [&](const Value& value) { found = found || value.dtype() == DType::bfloat16; });
  });
  return found;
}

Assessment assess_optimized(const Side& side, Original& original, const Sample& sample, Allowance allowance) try {
  const Judgement judgement = original.judge(original.side(), side.optimized(), {&sample}, Scrutiny::quick, allowance);
  const Assessment& assessment = judgement.by_sample.front();
  if (assessment.forgiven == 0 || judgement.overall.excess <= assessment.excess) return assessment;
  return {.error = assessment.error, .excess = judgement.overall.excess, .summary = judgement.overall.summary};
} catch (const RuntimeFailure& failure) {
  if (!failure.blames_model()) return {};
  return {.excess = INFINITY,
          .has_run = false,
          .summary = fmt::format("{} does not load: {}", original.terms().candidate, failure.what())};
}

std::optional<std::string> failure_on(Sample sample, const Side& native, Original& original, Allowance allowance) {
  // Kernels for 16 bits round in other places than a simulation does.
  constexpr double kSlackForHalves = 4;
  constexpr double kSlackForIntegers = 250;
  constexpr double kInputsShare = 0.25;
  // The runtime has too few kernels.
  if (has_bfloat16(native.graph())) return std::nullopt;
  // Fused kernels round otherwise. In this role, a model that amplifies rounding is not blamed for that.
  sample.role = SampleRole::wider;
  const Assessment theirs = assess_optimized(native, original, sample, allowance);
  const bool rounds_to_integers = is_quantized(native.graph());
  const double allowed = rounds_to_integers ? kSlackForIntegers : original.criteria().is_half() ? kSlackForHalves : 1;
  // The user's own tolerance may be below what any two kernels keep.
  constexpr double kLeastError = 1e-3;
  if (theirs.has_run &&
      (theirs.excess <= allowed || theirs.error <= kLeastError || (rounds_to_integers && std::isinf(theirs.error))))
    return std::nullopt;
  if (theirs.is_inconclusive) return std::nullopt;
  const Assessment ours = assess_optimized(original.native_side(), original, sample, Allowance::none);
  if (!ours.has_run || ours.is_inconclusive ||
      (theirs.has_run && ours.excess >= kInputsShare * std::min(theirs.excess, allowed / kInputsShare)))
    return std::nullopt;
  return fmt::format("at {}'s default optimisation level, {} is right but {}", native.runner().engine().name(),
                     original.terms().original, theirs.summary);
}

}  // namespace

std::optional<RunResult> agreeing_optimized_result(const Side& native, Original& original) try {
  constexpr double kRoundingShare = 0.05;
  const Sample& sample = original.reference().samples().front();
  RunResult result = std::move(native.optimized().run({&sample}).front());
  const bool agrees = std::ranges::all_of(result.get(), [&](const auto& output) {
    return compare(sample.expected.at(output.first), output.second).error <=
           kRoundingShare * original.criteria().tolerance();
  });
  return agrees ? std::optional(std::move(result)) : std::nullopt;
} catch (const RuntimeFailure&) {
  return std::nullopt;
}

std::optional<std::string> optimizer_failure_of(const Side& native, Original& original, Allowance allowance) {
  // A simulation uses none of the 16-bit kernels, so they get both settings of the switches.
  const std::vector<Sample>& samples = original.reference().samples();
  const bool has_other_branch =
      original.criteria().is_half() && original.sampler().switch_count() > 0 && samples.size() > 1;
  const std::optional<std::string> failure = failure_on(samples[0], native, original, allowance);
  return !failure && has_other_branch ? failure_on(samples[1], native, original, allowance) : failure;
}

}  // namespace onnxsmith
