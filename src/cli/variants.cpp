#include "cli/variants.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "cli/hub_folder.h"
#include "cli/json_report.h"
#include "cli/progress_bar.h"
#include "cli/terminal.h"
#include "cli/text_report.h"
#include "driver/optimize.h"
#include "platform/staged_folder.h"
#include "platform/temporary_file.h"
#include "verify/criteria.h"

namespace onnxsmith::cli {
namespace {

struct Variant {
  std::string_view name;
  std::string_view suffix;
  std::optional<Precision> precision;
  std::optional<Quantization> quantize;
  std::string_view target;  // unless the user names one
};

// transformers.js runs q8 in WebAssembly, and the other small ones on WebGPU.
constexpr std::array kVariants{Variant{"fp32", "", Precision::fp32},
                               Variant{"fp16", "_fp16", Precision::fp16, std::nullopt, "webgpu"},
                               Variant{"q8", "_quantized", std::nullopt, Quantization::int8},
                               Variant{"q4", "_q4", std::nullopt, Quantization::int4, "webgpu"},
                               Variant{"q4f16", "_q4f16", Precision::fp16, Quantization::int4, "webgpu"}};

std::vector<Variant> variants_named(const std::vector<std::string>& names) {
  std::vector<Variant> variants;
  for (const std::string& given : names) {
    const std::string name = lower_case(trim(given));
    if (name.empty() || std::ranges::count(variants, name, &Variant::name) > 0) continue;
    const auto* found = std::ranges::find(kVariants, name, &Variant::name);
    if (found == kVariants.end())
      fail_usage("there is no variant {}\nGive some of fp32, fp16, q8, q4 and q4f16.", quote(given));
    variants.push_back(*found);
  }
  if (variants.empty()) fail_usage("--variants names none\nGive some of fp32, fp16, q8, q4 and q4f16.");
  return variants;
}

void refuse_other_flags(const OptimizeCommand& command) {
  const OptimizeOptions& options = command.options;
  const std::pair<bool, std::string_view> conflicts[] = {{options.precision.has_value(), "--precision"},
                                                         {options.quantize.has_value(), "--quantize"},
                                                         {options.max_size.has_value(), "--max-size"},
                                                         {options.weights_only, "--weights-only"},
                                                         {options.in_place, "--in-place"},
                                                         {options.dry_run, "--dry-run"},
                                                         {!command.page.empty(), "--report"},
                                                         {has_tolerance(options.verification), "--tolerance"}};
  for (const auto& [is_given, flag] : conflicts) {
    if (is_given) fail_usage("--variants does not go with {}\nLeave one out.", flag);
  }
  if (command.inputs.size() > 1) fail_usage("--variants takes one folder\nRun it for each.");
  if (options.output.empty()) fail_usage("--variants needs a folder to write\nGive one with -o.");
}

OptimizeOptions options_for(const Variant& variant, OptimizeOptions options) {
  const bool is_half = variant.precision == Precision::fp16;
  options.precision = variant.precision;
  options.quantize = variant.quantize;
  options.time = options.verify;
  if (options.target.empty()) options.target = variant.target;
  options.convert_io = options.convert_io && is_half;
  options.standard_ops = options.standard_ops && (variant.quantize || !options.target.empty());
  if (!is_half && !variant.quantize) options.keep_fp32.clear();
  return options;
}

void write_file(const std::filesystem::path& path, const std::function<void(TemporaryFile&)>& fill) {
  TemporaryFile file(path, std::nullopt);
  fill(file);
  file.finish();
  file.sync();
  file.publish_as(path);
}

class VariantWriter {
 public:
  explicit VariantWriter(const OptimizeCommand& command)
      : command_(command),
        variants_(variants_named(command.variants)),
        source_(command.inputs.front()),
        folder_(command.options.output),
        bar_(command.verbosity != Verbosity::quiet) {}

  // The last outcome has an error if nothing was published.
  std::vector<ModelOutcome> run() {
    for (const std::filesystem::path& relative : source_.other_files) {
      const auto file = std::make_shared<const MappedFile>((source_.root / relative).string());
      write_file(folder_.place_for(relative),
                 [&](TemporaryFile& copy) { copy.append(FileRange{file, 0, file->size()}); });
    }
    for (const std::filesystem::path& model : source_.models) {
      for (const Variant& variant : variants_) {
        if (!write_variant(model, variant)) return std::move(outcomes_);
      }
    }
    if (const auto config = config_with(source_.root.empty() ? "" : source_.root / "config.json", hints_))
      write_file(folder_.place_for("config.json"), [&](TemporaryFile& file) { file.append(*config); });
    folder_.publish();
    return std::move(outcomes_);
  }

 private:
  bool write_variant(const std::filesystem::path& model, const Variant& variant) {
    const std::string name = fmt::format("{}{}.onnx", model.stem().string(), variant.suffix);
    const std::filesystem::path relative = std::filesystem::path("onnx") / name;
    const std::filesystem::path data_path = folder_.place_for(relative.string() + "_data");
    OptimizeOptions options = options_for(variant, command_.options);
    options.output = folder_.place_for(relative);
    options.progress = [&](std::string_view stage, double done) {
      bar_.update(fmt::format("{}: {}", printable(name), stage), done);
    };
    Neighbours neighbours({model});
    ModelOutcome& outcome = outcomes_.emplace_back(
        outcome_of(model, [&] { return optimize_among(neighbours, model, options, data_path); }));
    outcome.report.output = command_.options.output / relative;
    std::error_code ignored;
    if (std::filesystem::exists(data_path, ignored)) hints_.with_data_file.push_back(name);
    if (options.convert_io) hints_.with_half_inputs.emplace_back(variant.name);
    bar_.interrupt([&] { print_diagnostics(outcome, name); });
    if (!outcome.error) return true;
    for (ModelOutcome& each : outcomes_) each.report.written = false;
    return false;
  }

  const OptimizeCommand& command_;
  std::vector<Variant> variants_;
  HubFolder source_;
  StagedFolder folder_;
  ProgressBar bar_;
  ClientHints hints_;
  std::vector<ModelOutcome> outcomes_;
};

// Of the first output that has one.
std::string error_text(const Verification& verdict) {
  for (const OutputMeasures& output : verdict.measures) {
    if (output.kl_divergence) return fmt::format("KL {:.2g}", *output.kl_divergence);
    if (output.cosine_distance) return fmt::format("cosine {:.2g}", *output.cosine_distance);
  }
  return verdict.max_error ? fmt::format("largest {:.2g}", *verdict.max_error) : "";
}

std::string table_of(std::span<const ModelOutcome> outcomes) {
  size_t width = 0;
  for (const ModelOutcome& outcome : outcomes)
    width = std::max(width, printable(outcome.report.output.string()).size());
  const auto line = [&](std::string_view file, std::string_view size, std::string_view error, std::string_view speed,
                        std::string_view verdict) {
    return fmt::format("{:<{}}  {:>9}  {:<16}  {:>5}  {}", file, width, size, error, speed, verdict);
  };
  std::string text = styled(line("file", "size", "error", "speed", "verdict"), Style::dim) + "\n";
  for (const auto& [report, error] : outcomes) {
    const std::optional<Timing>& timing = report.timing;
    const std::string speed = !timing ? ""
                              : timing->is_within_noise
                                  ? "same"
                                  : fmt::format("{:.2f}x", timing->before.seconds / timing->after.seconds);
    text += line(printable(report.output.string()), format_bytes(report.after.bytes), error_text(report.verification),
                 speed, status_word(report.verification.status)) +
            "\n";
  }
  const Verification& verdict = outcomes.front().report.verification;
  if (outcomes.front().report.timing)
    text += fmt::format("Errors and speeds are against the input, on {} samples, in {}{}.\n",
                        verdict.coverage.real_samples > 0 ? "real" : "random", runtime_of(verdict),
                        verdict.provider.empty() ? " on this CPU" : "");
  return text;
}

}  // namespace

int run_variants(const OptimizeCommand& command) {
  refuse_other_flags(command);
  const std::vector<ModelOutcome> outcomes = VariantWriter(command).run();
  const std::optional<Error>& error = outcomes.back().error;
  if (command.json) {
    print(json_report(outcomes));
  } else if (!error && command.verbosity != Verbosity::quiet) {
    for (const ModelOutcome& outcome : command.is_verbose() ? std::span(outcomes) : std::span<const ModelOutcome>())
      print(full_report(outcome.report, true) + "\n");
    print(table_of(outcomes));
  }
  return error ? static_cast<int>(error->kind()) : 0;
}

}  // namespace onnxsmith::cli
