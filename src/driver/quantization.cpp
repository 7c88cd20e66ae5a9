#include "driver/quantization.h"

#include "base/fail.h"
#include "base/text.h"
#include "quantize/node_builder.h"

namespace onnxsmith {
namespace {

// Why the original cannot be run, if it cannot.
std::optional<std::string> obstacle_to(Original& original) try {
  return original.prepare();
} catch (const RuntimeFailure& failure) {
  return failure.what();
}

class QuantizationRun {
 public:
  QuantizationRun(const QuantizationJob& job, OptimizeReport& report)
      : job_(job), options_(job.options), report_(report) {}

  void run(std::unique_ptr<Context> unquantized) {
    const bool had_contrib = unquantized->model.graph().opset(kContribDomain) > 0;
    take_samples();
    try {
      quantizer_.emplace(std::move(unquantized), options_, job_.target, job_.original, split(), job_.progress);
      if (has_budget(options_) && !quantizer_->weights().empty())
        budget_.emplace(*quantizer_, options_, gauge_ ? &*gauge_ : nullptr, split(), job_.finish, job_.progress);
      const bool had_ranges = quantizer_->uses_ranges();
      choice_ = budget_ ? budget_->choose() : quantizer_->smallest();
      if (had_ranges && !quantizer_->uses_ranges())
        report_.warnings.emplace_back(
            "the convolutions compute in floats, and so are no faster, since that does far better within the budget");
    } catch (const RuntimeFailure& failure) {
      fail_input("calibrating was given up: {}\nNothing was written. Give fewer or smaller samples, or none.",
                 failure.what());
    }
    const Verification unquantized_verdict = report_.verification;
    make_result();
    if (!budget_ && is_too_noisy()) try_float_activations(unquantized_verdict);
    require_size();
    quantizer_->explain(report_);
    if (uses_contrib_ && !had_contrib)
      report_.quantization->requirements.emplace_back("the operators of com.microsoft");
  }

 private:
  const SampleSplit* split() const { return split_ ? &*split_ : nullptr; }

  void take_samples() {
    if (job_.original == nullptr) return;
    if (const std::optional<std::string> obstacle = obstacle_to(*job_.original)) {
      if (has_tolerance(options_.verification))
        fail_input("--tolerance cannot be met without running the model, and {}\nNothing was written.", *obstacle);
      if (!options_.verification.sample_inputs.empty())
        report_.warnings.push_back("it was quantized without the samples, since " + *obstacle);
      return;
    }
    split_.emplace(*job_.original, has_budget(options_) || job_.verifies);
    gauge_.emplace(*job_.original, options_.verification);
  }

  void make_result() {
    Quantizer::Result made =
        quantizer_->apply(choice_, budget_ ? std::span(budget_->sensitivities()) : std::span<const double>());
    report_.quantization = {std::move(made.layers), split_ ? split_->calibration_count() : 0};
    if (budget_) report_.quantization->trials = budget_->trials();
    uses_contrib_ = made.context->model.graph().opset(kContribDomain) > 0;
    const auto [candidate, bytes] = job_.stage(std::move(made.context));
    bytes_ = bytes;
    if (!job_.verifies || !gauge_ || quantizer_->weights().empty()) return;
    job_.progress("verifying", 0);
    try {
      judge(candidate);
    } catch (const RuntimeFailure& failure) {
      report_.verification = {.status = VerificationStatus::unverified,
                              .reason = fmt::format("the run was given up: {}", failure.what()),
                              .runtime_version = report_.verification.runtime_version,
                              .engine = report_.verification.engine};
    }
  }

  void judge(const Candidate& candidate) {
    Verification& verdict = report_.verification;
    const Deviation deviation = gauge_->judge(gauge_->deployed(candidate), split_->held_back(), verdict);
    noise_ = deviation.noise;
    if (std::isfinite(plotted_error(deviation)))
      report_.quantization->trials.push_back({bytes_, plotted_error(deviation)});
    report_.quantization->error_name = name_of_plotted_error(deviation);
    if (!split_->is_independent() && verdict.status == VerificationStatus::verified) {
      verdict.status = VerificationStatus::unverified;
      verdict.reason = "the only sample served calibration too, so its error is too low (give several that differ)";
    }
    if (has_tolerance(options_.verification))
      verdict.notes.emplace_back(
          "these samples also told how many bits are enough, with a margin for how much they vary");
    if (!split_->is_real())
      verdict.notes.emplace_back("the error on real inputs may be higher or lower than on random ones");
  }

  // With 4 bits, the weights themselves are the likelier cause.
  bool is_too_noisy() const {
    constexpr double kMostNoise = 0.25;
    return report_.verification.status == VerificationStatus::differs ||
           (options_.quantize == Quantization::int8 && noise_ > kMostNoise);
  }

  // Some models cannot bear activations with fixed ranges, though each range looks fine.
  void try_float_activations(const Verification& unquantized_verdict) {
    if (!quantizer_->uses_ranges()) return;
    quantizer_->use_ranges(false);
    const std::string finding = std::isfinite(noise_) ? fmt::format("the error was {:.0f}% of the signal", 100 * noise_)
                                                      : report_.verification.reason;
    report_.verification = unquantized_verdict;
    make_result();
    report_.warnings.push_back("the layers compute in floats, and so are no faster, since with 8-bit activations " +
                               finding);
  }

  void require_size() const {
    if (!options_.max_size || bytes_ <= *options_.max_size ||
        report_.verification.status == VerificationStatus::differs)
      return;
    throw VerificationError(
        fmt::format("the model takes {} {}, which is over --max-size {}\nNothing was written. {}", format_bytes(bytes_),
                    has_tolerance(options_.verification) ? "within --tolerance" : "with the fewest bits in every layer",
                    format_bytes(*options_.max_size),
                    has_tolerance(options_.verification) ? "Widen one of the two." : "Allow a larger size."),
        report_);
  }

  const QuantizationJob& job_;
  const OptimizeOptions& options_;
  OptimizeReport& report_;
  std::optional<SampleSplit> split_;
  std::optional<Gauge> gauge_;
  std::optional<Quantizer> quantizer_;
  std::optional<Budget> budget_;
  Choice choice_;
  // Of the last result.
  std::uint64_t bytes_ = 0;
  double noise_ = 0;
  bool uses_contrib_ = false;
};

}  // namespace

void check_quantization_options(const OptimizeOptions& options) {
  if (!quantizes(options)) {
    if (options.standard_ops && options.target.empty())
      fail_usage("--standard-ops applies when quantizing or rewriting for a target\nAdd --quantize or --target.");
    return;
  }
  const std::string_view flag = options.quantize ? "--quantize" : "--max-size";
  if (options.precision == Precision::bf16)
    fail_usage("{} contradicts --precision bf16, for which runtimes have no quantized kernels\nUse --precision fp16.",
               flag);
  if (options.weights_only) fail_usage("{} contradicts --weights-only\nLeave one out.", flag);
  const NamedTarget target = find_target(options.target);
  if (target.scorer() != nullptr) fail_usage("--target {} chooses types itself\nLeave out {}.", target.name, flag);
  if (options.quantize == Quantization::int4 && target.target && !target.target->takes_4_bits())
    fail_usage("{} has no 4-bit type\nUse --quantize int8, or --target tensorrt:10.", target.name);
  if (options.max_size == 0U) fail_usage("--max-size is 0\nGive a size such as 80MB.");
}

OptimizeOptions before_quantizing(OptimizeOptions options) {
  if (!quantizes(options)) return options;
  options.verification.tolerance.reset();
  options.verification.output_tolerances.clear();
  options.verification.measure.clear();
  return options;
}

bool runs_to_quantize(const OptimizeOptions& options) {
  return quantizes(options) && (has_tolerance(options.verification) || !options.verification.sample_inputs.empty());
}

void QuantizationJob::run(std::unique_ptr<Context> unquantized, OptimizeReport& report) const {
  QuantizationRun(*this, report).run(std::move(unquantized));
}

std::optional<double> tolerance_before_quantizing(const OptimizeOptions& options) {
  // Keeping nodes in float32 for less would gain nothing beside the error of the weights.
  if (!options.quantize || has_tolerance(options.verification)) return std::nullopt;
  return options.quantize == Quantization::int4 ? 0.1 : 0.03;
}

std::string advice_on_refusal(const OptimizeOptions& options, const Verification& verdict) {
  if (verdict.measures.empty())
    return "This is a bug in onnxsmith or a gap in the runtime; --keep-fp32 leaves out the layer at fault.";
  if (has_tolerance(options.verification))
    return "Even with 16-bit weights it is over the tolerance, so widen that, or do without --quantize.";
  if (options.max_size) return "Allow a larger --max-size.";
  return fmt::format("Try {}{}a --tolerance, which gives the sensitive layers more bits.",
                     options.verification.sample_inputs.empty() ? "--sample-inputs, " : "",
                     options.quantize == Quantization::int4       ? "--quantize int8, or "
                     : options.verification.sample_inputs.empty() ? "or "
                                                                  : "");
}

}  // namespace onnxsmith
