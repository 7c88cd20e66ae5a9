#include "cli/verdict_text.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "cli/outcome.h"
#include "verify/criteria.h"

namespace onnxsmith::cli {
namespace {

bool is_held_to_max_error(const OutputMeasures& output, const Verification& verdict) {
  return output.decided_by == Measure::max_error && output.tolerance == verdict.tolerance;
}

std::string measures_text(const OutputMeasures& output, const Verification& verdict) {
  std::vector<std::string> parts;
  if (output.value && !is_held_to_max_error(output, verdict))
    parts.push_back(fmt::format("decided by {} at {:.2g} (tolerance {:.2g})", name_of(output.decided_by), *output.value,
                                output.tolerance));
  if (output.cosine_distance) parts.push_back(fmt::format("cosine distance {:.2g}", *output.cosine_distance));
  if (output.kl_divergence) parts.push_back(fmt::format("KL divergence {:.2g}", *output.kl_divergence));
  if (output.top1_agreement) parts.push_back(fmt::format("top-1 agreement {:.4g}%", 100 * *output.top1_agreement));
  if (output.snr_db && std::isfinite(*output.snr_db))
    parts.push_back(fmt::format("signal to noise {:.0f} dB", *output.snr_db));
  return parts.empty() ? "" : fmt::format("  output {}: {}\n", quote(output.output), join(parts, ", "));
}

}  // namespace

std::string agreement_text(const Verification& verdict) {
  const bool has_one_bound = std::ranges::all_of(
      verdict.measures, [&](const OutputMeasures& each) { return is_held_to_max_error(each, verdict); });
  return fmt::format("largest error {:.2g}{} on {}, in {}", verdict.max_error.value_or(0),
                     has_one_bound ? fmt::format(" (tolerance {:.2g})", verdict.tolerance.value_or(0)) : "",
                     counted(verdict.samples.size(), "sample"), runtime_of(verdict));
}

std::string verdict_details(const Verification& verdict, bool verbose) {
  constexpr size_t kMostOutputs = 3;
  // An error below this is rounding, by any measure.
  constexpr double kWorthMeasuring = 1e-5;
  std::string text = verdict.coverage.summary.empty() ? "" : "  covers " + printable(verdict.coverage.summary) + "\n";
  size_t shown = 0;
  for (const OutputMeasures& output : verdict.measures) {
    const bool is_telling = output.max_error > kWorthMeasuring || !is_held_to_max_error(output, verdict);
    if (verbose || (is_telling && shown++ < kMostOutputs)) text += measures_text(output, verdict);
  }
  for (const std::string& note : verdict.notes) text += "  note: " + printable(note) + "\n";
  if (!verbose) return text;
  for (const std::string& sample : verdict.samples) text += "  sample: " + printable(sample) + "\n";
  for (const std::string& probe : verdict.coverage.probes) text += "  probe: " + printable(probe) + "\n";
  for (const std::string& part : verdict.coverage.never_run) text += "  never run: " + printable(part) + "\n";
  return text;
}

}  // namespace onnxsmith::cli
