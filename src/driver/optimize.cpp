#include "driver/optimize.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/summary.h"
#include "base/fail.h"
#include "driver/assess.h"
#include "driver/baseline.h"
#include "driver/blame.h"
#include "driver/catalogue.h"
#include "driver/conversion.h"
#include "driver/defects.h"
#include "driver/destination.h"
#include "driver/engines.h"
#include "driver/guarded.h"
#include "driver/latency_search.h"
#include "driver/pipeline.h"
#include "driver/quantization.h"
#include "driver/rule_watch.h"
#include "driver/score_search.h"
#include "driver/suggestions.h"
#include "precision/calibration.h"
#include "precision/precision_report.h"
#include "targets/assessment.h"
#include "targets/target.h"
#include "transforms/custom/rule_file.h"
#include "verify/verifier.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

bool is_scored(const OptimizeOptions& options) { return find_target(options.target).scorer() != nullptr; }

void check_options(const OptimizeOptions& options) {
  const std::optional<double> tolerance = options.verification.tolerance;
  if (tolerance && !(*tolerance >= 0 && std::isfinite(*tolerance)))
    fail_usage("--tolerance is {}\nGive a number of at least 0.", *tolerance);
  if (options.weights_only && (options.precision == Precision::fp32 || options.convert_io)) {
    fail_usage("--weights-only contradicts {}\nLeave one out.",
               options.convert_io ? "--convert-io" : "--precision fp32");
  }
  if (is_scored(options) &&
      (options.minimize == Minimize::size || options.precision || options.weights_only || options.external_data)) {
    fail_usage(
        "--target neurogolf chooses types and storage itself\nLeave out --minimize size, --precision, --weights-only "
        "and --external-data.");
  }
  if (options.external_data && options.single_file)
    fail_usage("--external-data contradicts --external-data=false\nLeave one out.");
  if (options.convert_io && !options.precision && !options.narrow_doubles)
    fail_usage("--convert-io needs a type to convert to\nAdd --precision.");
  if (!options.keep_fp32.empty() && !half_type_of(options) && !quantizes(options))
    fail_usage("--keep-fp32 applies when converting to 16 bits or quantizing\nAdd --precision fp16 or --quantize.");
  check_quantization_options(options);
  if (options.last_token_logits && !options.inputs.empty())
    fail_usage("--last-token-logits does not go with --inputs\nCut the model first, in a run of its own.");
  if (options.minimize == Minimize::latency && (quantizes(options) || is_scored(options))) {
    fail_usage("--minimize latency does not go with {}\nUse it in a run of its own, on the result.",
               quantizes(options) ? "quantizing" : "--target neurogolf");
  }
  chosen_engine(options.verification);
  if (options.time && options.dry_run) fail_usage("--time contradicts --dry-run\nLeave one out.");
  if (options.require_verified && (!options.verify || options.dry_run)) {
    fail_usage("--require-verified contradicts {}\nLeave one out.", options.dry_run ? "--dry-run" : "--no-verify");
  }
}

constexpr size_t kMostWithdrawals = 12;

// One call of optimize().
class Job {
 public:
  Job(std::span<const Rule> rules, const fs::path& input, const OptimizeOptions& options, Neighbours& neighbours,
      const DeclineListener& on_decline, fs::path data_path)
      : rules_(rules),
        options_(options),
        float_options_(before_quantizing(options)),
        neighbours_(neighbours),
        on_decline_(on_decline),
        data_path_(std::move(data_path)),
        report_{.input = input},
        watch_(options, rules) {}

  OptimizeReport run() {
    try {
      make_result();
    } catch (const Error&) {
      // That would explain any failure.
      require_unchanged_input();
      throw;
    }
    require_unchanged_input();
    require_acceptable();
    if (!options_.dry_run) destination_->publish(*staged_, report_, [this] { let_go_of_files(); });
    return std::move(report_);
  }

 private:
  void let_go_of_files() {
    pipeline_.reset();
    baseline_.reset();
    work_.reset();
    simplified_.reset();
    input_.repaired.reset();
    input_ = {};
  }

  void make_result() {
    read();
    if (is_verifying() || options_.time || runs_to_quantize(options_)) {
      // Nothing proves a user's rule, so it gets the samples with which any two models are compared.
      const bool has_users_rules = std::ranges::any_of(rules_, [](const Rule& rule) { return rule.info.is_users; });
      baseline_.emplace(
          input_.repaired->clone(), input_, float_options_,
          half_type_of(options_) ? Purpose::narrowing : Purpose::rewriting, half_type_of(options_).has_value(),
          OtherModel{has_users_rules && !half_type_of(options_) ? &input_.repaired->model.graph() : nullptr});
      // The flags are checked before the work begins.
      if (quantizes(options_)) Criteria(options_.verification, verifier().original().whole_graph(), true);
    }
    progress("simplifying", 0);
    transform([&](const Rule& rule, const Node& root, const Decline& decline) {
      watch_.note(rule, root, decline);
      if (on_decline_) on_decline_(rule, root, decline);
    });
    if (is_verifying()) {
      // The precision is changed only afterwards, since its rounding would hide a faulty rewrite.
      write_and_verify();
      while ((differs() && withdraw_faulty_step()) || (fails_probe() && withdraw_limiting_step())) write_and_verify();
      if (changes_precision() && !differs()) convert_and_verify();
      if (quantizes(options_) && !differs()) quantize(std::move(simplified_));
    } else {
      report_.verification.reason = options_.dry_run ? "--dry-run" : "--no-verify";
      if (quantizes(options_)) {
        quantize(std::move(work_));
      } else {
        pipeline_->run(Stage::convert, *work_);
        stage();
        if (!options_.dry_run) write();
      }
    }
    if (options_.time && !differs()) time();
    describe();
  }

  bool is_verifying() const { return options_.verify && !options_.dry_run; }
  bool changes_precision() const { return options_.precision || options_.weights_only; }
  bool differs() const { return report_.verification.status == VerificationStatus::differs; }
  bool fails_probe() {
    const Verifier::Failures& failures = verifier().failures();
    const auto has_fused = [](const Journal::Step& step) { return step.rule->refuses_empty_operands; };
    const size_t expected = std::ranges::any_of(work_->journal.steps(), has_fused) ? failures.refused_empty_probes : 0;
    return !differs() && (failures.probes.size() > expected || !failures.detours.empty());
  }
  Verifier& verifier() { return baseline_->verifier(); }

  void read() {
    filter_ = rule_filter_for(options_, rules_, report_.warnings);
    progress("reading", 0);
    input_stamps_.emplace(report_.input, FileStamp::of(report_.input));
    input_ = read_input(report_.input, options_, filter_);
    require_runnable_sizes(input_, options_);
    input_opset_ = input_.repaired->model.graph().opset();
    input_is_valid_ = !first_invalid_node(input_.repaired->model);
    for (const fs::path& path : input_.file.data_files) input_stamps_.emplace(path, FileStamp::of(path));
    report_.output = destination_.emplace(report_.input, options_, neighbours_, data_path_).path();
  }

  std::unique_ptr<Context> repaired_with(RuleFilter filter) const {
    std::unique_ptr<Context> context = input_.repaired->clone();
    context->journal.set_filter(std::move(filter));
    return context;
  }

  void transform(DeclineListener on_decline) {
    staged_.reset();
    // Only verification ever starts again from the repaired model.
    work_ = is_verifying() ? repaired_with(filter_) : std::move(input_.repaired);
    pipeline_.emplace(input_, options_, rules_, folding_engine(options_));
    work_->on_decline = std::move(on_decline);
    pipeline_->run(Stage::transform, *work_);
    work_->on_decline = nullptr;
    if (is_verifying() && (changes_precision() || quantizes(options_))) simplified_ = work_->clone();
  }

  // A mapped file shows what others write to it, and the runtime reads it anew.
  void require_unchanged_input() const {
    for (const auto& [path, stamp] : input_stamps_) {
      if (FileStamp::of(path) == stamp) continue;
      fail_input(
          "{} was changed or cut short while in use\nNothing was written. Run again once nothing else is writing it.",
          quote(path.string()));
    }
  }

  void progress(std::string_view stage, double done) const {
    if (options_.progress) options_.progress(stage, done);
  }

  // No runtime may be at hand to notice.
  void require_valid_result() const {
    const std::optional<std::string> problem = input_is_valid_ ? first_invalid_node(work_->model) : std::nullopt;
    if (!problem) return;
    throw VerificationError(
        "the result would be invalid, as " + *problem +
            "\nNothing was written. Unless a rule of yours is at fault, this is a bug in onnxsmith.",
        report_);
  }

  void stage() {
    pipeline_->run(Stage::declare, *work_);
    require_valid_result();
    pipeline_->run(Stage::conclude, *work_);
    staged_.emplace(work_->model, report_.output, storage());
  }

  Storage storage() const { return destination_->storage(!input_.file.data_files.empty()); }

  void write() {
    progress("writing", 0);
    staged_->write(destination_->access_for(*staged_), [&](double done) { progress("writing", done); });
  }

  Candidate candidate() const { return Candidate::of(*work_, staged_->runnable_path()); }

  void write_and_verify() {
    stage();
    write();
    progress("verifying", 0);
    report_.verification = verifier().check(candidate());
  }

  ConversionResult conversion_result() const { return {staged_->size(), report_.verification.max_error}; }

  void convert_and_verify() {
    const std::uint64_t simplified_bytes = staged_->size();
    staged_.reset();
    work_.reset();
    faulty_.reset();
    const PrecisionPlan& plan = pipeline_->plan_precision(*simplified_);
    if (!half_type_of(options_) || report_.verification.status != VerificationStatus::verified) {
      convert_keeping({});
      return;
    }
    if (const std::optional<double> tolerance = tolerance_before_quantizing(options_))
      float_options_.verification.tolerance = tolerance;
    CalibrationSet samples(verifier());
    const Trials trials{*simplified_, plan,    [&](Context& trial) { pipeline_->run(Stage::declare, trial); },
                        verifier(),   samples, [&](std::string_view stage, double done) { progress(stage, done); }};
    std::optional<ConversionResult> fullest;
    const auto convert = [&](const MeasuredReasons& reasons) -> const Verification& {
      convert_keeping(reasons);
      if (!fullest) fullest = conversion_result();
      return report_.verification;
    };
    convert_until_verified(trials, float_options_, convert);
    if (!quantizes(options_))
      cost_of_tolerance_ = cost_of_tolerance(options_, simplified_bytes, *fullest, conversion_result());
    if (const std::optional<std::string> note = samples.note()) report_.verification.notes.push_back(*note);
  }

  void convert_keeping(MeasuredReasons reasons) {
    staged_.reset();
    work_ = simplified_->clone();
    pipeline_->keep_in_float32(std::move(reasons));
    pipeline_->run(Stage::convert, *work_);
    write_and_verify();
  }

  void quantize(std::unique_ptr<Context> simplified) {
    staged_.reset();
    work_.reset();
    faulty_.reset();
    pipeline_->run(Stage::convert, *simplified);
    // Its shares are those of the model before it is quantized.
    if (changes_precision()) report_precision(simplified->model, float_options_, pipeline_->kept_regions(), report_);
    const auto finish = [&](Context& trial) {
      pipeline_->run(Stage::declare, trial);
      pipeline_->run(Stage::conclude, trial);
      return StagedModel(trial.model, report_.output, storage()).size();
    };
    const auto take = [&](std::unique_ptr<Context> result) {
      staged_.reset();
      work_ = std::move(result);
      stage();
      if (!options_.dry_run) write();
      return std::pair(options_.dry_run ? Candidate::of(*work_) : candidate(), staged_->size());
    };
    QuantizationJob{options_,
                    input_.target.target.get(),
                    baseline_ ? &verifier().original() : nullptr,
                    is_verifying(),
                    finish,
                    take,
                    [&](std::string_view stage, double done) { progress(stage, done); }}
        .run(std::move(simplified), report_);
    const std::int64_t opset = work_->model.graph().opset();
    if (!options_.opset && opset > input_opset_)
      report_.quantization->requirements.push_back(fmt::format("opset {}", opset));
  }

  Verification verify_replay(const RuleFilter& filter) {
    const std::unique_ptr<Context> replay = repaired_with(filter);
    Pipeline pipeline(input_, options_, rules_, folding_engine(options_));
    try {
      pipeline.run(Stage::transform, *replay);
    } catch (const Error&) {
      // The replay has too few steps to lower the opset.
      return {};
    }
    pipeline.run(Stage::declare, *replay);
    pipeline.run(Stage::conclude, *replay);
    return verifier().check(Candidate::of(*replay));
  }

  bool is_faulty_rule_the_users() const {
    return faulty_ && std::ranges::any_of(rules_, [&](const Rule& rule) {
             return rule.info.is_users && rule.info.name == faulty_->rule;
           });
  }

  // Transforms the model again without the rewrite that spoiled it. False if that cannot, or may not, be done.
  bool withdraw_faulty_step() {
    progress("finding the faulty rewrite", 0);
    faulty_ = find_faulty_step(work_->journal, filter_, [&](const RuleFilter& each) {
      return verify_replay(each).status == VerificationStatus::differs;
    });
    if (!faulty_ || is_faulty_rule_the_users() || options_.strict || report_.withdrawn.size() == kMostWithdrawals)
      return false;

    withdraw(*faulty_);
    return true;
  }

  // The same for a rewrite that only a probe finds fault with. It stays if the user or the target needs it.
  bool withdraw_limiting_step() {
    if (options_.strict || report_.withdrawn.size() == kMostWithdrawals) return false;
    progress("finding the faulty rewrite", 0);
    const std::optional<Withdrawal> step = find_faulty_step(work_->journal, filter_, [&](const RuleFilter& each) {
      const Verification verdict = verify_replay(each);
      return verdict.status == VerificationStatus::differs || !verdict.limits.empty();
    });
    const std::vector<const RuleInfo*> rules = catalogue(rules_);
    const auto rule = step ? std::ranges::find(rules, step->rule, &RuleInfo::name) : rules.end();
    if (rule == rules.end() || (*rule)->is_users || (*rule)->phase != Phase::simplify) return false;
    withdraw(*step);
    return true;
  }

  void withdraw(const Withdrawal& step) {
    report_.withdrawn.push_back(step);
    report_.warnings.push_back(withdraw_last(report_.withdrawn, catalogue(rules_), filter_));
    transform({});
  }

  void time() {
    progress("timing", 0);
    try {
      report_.timing = baseline_->time(candidate());
    } catch (const RuntimeFailure& failure) {
      report_.warnings.push_back(fmt::format("the models were not timed: {}", failure.what()));
    }
  }

  void describe() {
    report_.before = input_.summary;
    report_.after = summarize_result(work_->model, input_.target, options_);
    report_.after.bytes = staged_->size();
    for (const auto& [name, values] : options_.verification.assume_values)
      report_.assumptions.push_back(fmt::format("the input {} holds only {}", quote(name), fmt::join(values, ", ")));
    if (options_.trace && report_.verification.max_error && !report_.quantization)
      report_.trace = verifier().trace(candidate());
    report_.changes = work_->journal.changes();
    watch_.report(work_->journal, report_);
    const std::vector<std::string> warnings = work_->journal.warnings();
    report_.warnings.insert(report_.warnings.end(), warnings.begin(), warnings.end());
    for (const std::string& limit : report_.verification.limits)
      report_.warnings.push_back("the result has a limit: " + limit);
    if (!options_.verify && !options_.verification.sample_inputs.empty() && !baseline_)
      report_.warnings.emplace_back("--sample-inputs has no effect with --no-verify");
    if (options_.single_file && staged_->has_data_file())
      report_.warnings.emplace_back("the model is over the 2 GiB that one file can hold, so it has a data file");
    if (staged_->dropped_notes())
      report_.warnings.emplace_back(
          "ONNX text has no place for the doc strings and metadata of nodes and values, so they were left out");
    std::ranges::move(suggestions_for(*work_), std::back_inserter(report_.suggestions));
    if (cost_of_tolerance_) report_.suggestions.push_back(*cost_of_tolerance_);
    if (changes_precision() && !report_.precision)
      report_precision(work_->model, options_, pipeline_->kept_regions(), report_);
    if (options_.target.empty()) return;
    report_.target = assess(*work_, input_.target, file_facts(work_->model), report_.findings);
    sort_findings(report_.findings);
  }

  void require_acceptable() const {
    const Verification& verdict = report_.verification;
    if (verdict.status == VerificationStatus::differs) {
      if (report_.quantization)
        throw VerificationError(
            fmt::format("{}\nNothing was written. {}", verdict.reason, advice_on_refusal(options_, verdict)), report_);
      const std::string culprit =
          faulty_ ? fmt::format("\n  first bad step rule {}, at {}", faulty_->rule, quote(faulty_->node)) : "";
      if (is_faulty_rule_the_users())
        throw VerificationError(
            verdict.reason + culprit + "\nNothing was written. Correct the rule, or add a condition to it.", report_);
      if (options_.convert_io && half_type_of(options_) && !faulty_)
        throw VerificationError(
            verdict.reason +
                "\nNothing was written. If an input or output does not fit 16 bits, leave out --convert-io.",
            report_);
      const std::string advice =
          faulty_ ? "; to go on without the rule, add\n  --disable " + faulty_->rule : " or a gap in the runtime.";
      throw VerificationError(
          verdict.reason + culprit +
              "\nNothing was written. Unless the tolerance is too tight, this is a bug in onnxsmith" + advice,
          report_);
    }
    if (options_.require_verified && verdict.status != VerificationStatus::verified) {
      throw VerificationError("the result could not be verified: " + verdict.reason +
                                  "\nNothing was written, because of --require-verified.",
                              report_);
    }
  }

  std::span<const Rule> rules_;
  const OptimizeOptions& options_;
  OptimizeOptions float_options_;  // the verifier reads them
  Neighbours& neighbours_;
  const DeclineListener& on_decline_;
  fs::path data_path_;
  OptimizeReport report_;
  RuleFilter filter_;
  std::map<fs::path, FileStamp> input_stamps_;
  std::optional<Destination> destination_;
  Input input_;
  bool input_is_valid_ = false;
  std::int64_t input_opset_ = 0;
  std::optional<Baseline> baseline_;
  std::optional<Pipeline> pipeline_;
  std::unique_ptr<Context> simplified_;  // each trial of a precision is made on a clone of it
  std::unique_ptr<Context> work_;
  std::optional<StagedModel> staged_;
  RuleWatch watch_;
  std::optional<Withdrawal> faulty_;
  std::optional<std::string> cost_of_tolerance_;
};

OptimizeReport run_job(std::span<const Rule> rules, const fs::path& input, const OptimizeOptions& options,
                       Neighbours& neighbours, const DeclineListener& on_decline, const fs::path& data_path = {}) {
  check_options(options);
  if (options.minimize == Minimize::latency) {
    const FastestOptions fastest = fastest_options(input, options, rules);
    OptimizeReport report = Job(rules, input, fastest.options, neighbours, on_decline, data_path).run();
    report.suggestions.insert(report.suggestions.begin(), fastest.account);
    return report;
  }
  const OptimizeOptions chosen = is_scored(options) ? best_scoring_options(input, options, rules) : options;
  return Job(rules, input, chosen, neighbours, on_decline, data_path).run();
}

}  // namespace

OptimizeReport optimize_with(std::span<const Rule> rules, const fs::path& input, const OptimizeOptions& options,
                             const DeclineListener& on_decline) {
  Neighbours neighbours({input});
  return guarded([&] { return run_job(rules, input, options, neighbours, on_decline); });
}

OptimizeReport optimize_among(Neighbours& neighbours, const fs::path& input, const OptimizeOptions& options,
                              const fs::path& data_path) {
  return guarded([&] {
    std::vector<Rule> all;
    for (const fs::path& file : options.rules) std::ranges::move(read_rule_file(file), std::back_inserter(all));
    all.insert(all.end(), builtin_rules().begin(), builtin_rules().end());
    return run_job(all, input, options, neighbours, {}, data_path);
  });
}

OptimizeReport optimize(const fs::path& input, const OptimizeOptions& options) {
  Neighbours neighbours({input});
  return optimize_among(neighbours, input, options);
}

}  // namespace onnxsmith
