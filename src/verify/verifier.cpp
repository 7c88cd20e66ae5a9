#include "verify/verifier.h"

#include "analysis/summary.h"
#include "base/fail.h"
#include "format/encode.h"

namespace onnxsmith {
namespace {

double tolerance_for(Model& model, const VerifyOptions& options) {
  return options.tolerance.value_or(has_half_floats(model) ? 1e-2 : 1e-3);
}

}  // namespace

Verifier::Verifier(const Original& original, const VerifyOptions& options)
    : original_(original),
      dependence_(*original.repaired),
      sampler_(*original.repaired, options),
      runtime_(options.runtime_library, original.budget),
      tolerance_(tolerance_for(*original.repaired, options)) {
  if (options.runtime_library.empty()) return;
  try {
    runtime_.version();
  } catch (const RuntimeFailure& failure) {
    fail_usage("{}\nGive --runtime-library the path of a libonnxruntime.so.", failure.what());
  }
}

// Returns why the model cannot serve, if it cannot.
std::optional<std::string> Verifier::try_reference(const std::filesystem::path& path) {
  std::string_view stage = "ONNX Runtime cannot load the input";
  std::string_view advice;
  try {
    runtime_.load({path});
    stage = "no sample was found that the input model accepts";
    advice = " (give one with --sample-shape, --sample-range or --sample-inputs)";
    reference_ = find_reference(runtime_, original_.repaired->graph(), sampler_, dependence_);
    reference_path_ = path;
    return std::nullopt;
  } catch (const RuntimeFailure& failure) {
    if (!failure.blames_model()) throw;
    return fmt::format("{}{}: {}", stage, advice, failure.what());
  }
}

std::optional<std::string> Verifier::prepare() {
  if (auto obstacle = sampler_.obstacle()) return obstacle;
  std::optional<std::string> obstacle;
  if (!original_.path.empty()) {
    obstacle = try_reference(original_.path);
    if (!obstacle || !original_.was_repaired) return obstacle;
  }
  repaired_file_.emplace(*original_.repaired, scratch_destination(), Storage::binary);
  repaired_file_->write();
  if (auto remaining = try_reference(repaired_file_->runnable_path())) return remaining;
  if (obstacle)
    reference_->notes.emplace_back(
        "ONNX Runtime refuses the input as it is, so the reference is the input after repair alone");
  return std::nullopt;
}

Results Verifier::run(const std::filesystem::path& path, const std::vector<std::string>& probes) {
  std::vector<std::string> names = output_names(original_.repaired->graph());
  const bool is_known = path == reference_path_ && probes.empty();
  if (!is_known) runtime_.load({path, encode_added_outputs(probes)});
  names.insert(names.end(), probes.begin(), probes.end());

  Results results(reference_->samples.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const std::vector<Datum> outputs =
        is_known ? reference_->outputs[i] : runtime_.run(reference_->samples[i].feeds, names);
    for (size_t slot = 0; slot < names.size(); ++slot) results[i][names[slot]] = outputs[slot];
  }
  return results;
}

Verification Verifier::check(Model& candidate, const std::filesystem::path& path) {
  Verification verdict{.status = VerificationStatus::unverified, .tolerance = tolerance_};
  try {
    verdict.runtime_version = runtime_.version();
    if (!reference_ && !obstacle_) obstacle_ = prepare();
    if (obstacle_) {
      verdict.reason = *obstacle_;
      return verdict;
    }
    verdict.notes = reference_->notes;
    for (const Sample& sample : reference_->samples) verdict.samples.push_back(sample.description);
    const Trial trial{original_.repaired->graph(),
                      candidate.graph(),
                      dependence_,
                      tolerance_,
                      [&](const std::vector<std::string>& probes) { return run(reference_path_, probes); },
                      [&](const std::vector<std::string>& probes) { return run(path, probes); }};
    judge(trial, verdict);
  } catch (const RuntimeFailure& failure) {
    // The input ran on these very samples, so a refusal can only be of the result.
    const bool result_fails = failure.blames_model();
    verdict.status = result_fails ? VerificationStatus::differs : VerificationStatus::unverified;
    verdict.reason = fmt::format(
        "{}: {}", result_fails ? "the input runs, but the result does not" : "the run was given up", failure.what());
  }
  return verdict;
}

}  // namespace onnxsmith
