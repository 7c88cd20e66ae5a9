#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/fail.h"
#include "base/system.h"
#include "cli/flag_values.h"
#include "cli/outcome.h"
#include "onnxsmith/onnxsmith.h"

namespace onnxsmith::cli {
namespace {

constexpr const char* kOptimizeExamples = R"(Examples:
  onnxsmith optimize model.onnx                      writes model.opt.onnx
  onnxsmith optimize model.onnx -o small.onnx --json
  onnxsmith optimize models/ -o optimised/ -j 4      a folder, four at a time
  onnxsmith optimize model.onnx --dry-run            what would be saved
  onnxsmith optimize model.onnx --precision fp16 --sample-inputs real.npz
  onnxsmith optimize model.onnx --opset 20 --dim batch=1
  onnxsmith optimize model.onnx --sample-shape image=1,3,224,224

Exit status: 0 done, 1 results differ, 2 wrong call, 3 bad input, 4 output not written.
)";

// The flags of `optimize` whose text needs more than CLI11's own parsing.
struct RawFlags {
  std::vector<std::string> inputs, dims, input_shapes, shapes, ranges, sample_inputs;
  std::string output, runtime_library, fold_limit, precision;
  bool no_verify = false, quiet = false, verbose = false;
};

// One value for each occurrence, so that the flag cannot swallow the input after it.
CLI::Option* add_repeatable(CLI::App& app, const char* name, std::vector<std::string>& values, const char* type,
                            const char* help) {
  return app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

void add_shape_flags(CLI::App& app, RawFlags& raw) {
  add_repeatable(app, "--dim", raw.dims, "NAME=SIZE", "Fix a named dim of the inputs");
  add_repeatable(app, "--input-shape", raw.input_shapes, "NAME=1,3,8,8", "Fix the shape of an input");
}

void add_target_flag(CLI::App& app, std::string& target, const std::string& verb) {
  app.add_option("--target", target, verb + " one of " + join(targets(), ", "))->type_name("TARGET");
}

void add_check_flags(CLI::App& app, CheckCommand& command, RawFlags& raw) {
  app.add_option("model", raw.output, "A model, binary or text")->required()->type_name("PATH");
  add_target_flag(app, command.options.target, "Also judge it for");
  add_shape_flags(app, raw);
  app.add_flag("--json", command.json, "Print the findings as JSON");
  app.add_flag("-v,--verbose", command.verbose, "List every node");
}

void add_optimize_flags(CLI::App& app, OptimizeCommand& command, RawFlags& raw) {
  OptimizeOptions& options = command.options;
  app.add_option("input", raw.inputs, "Models, binary or text, or folders of them")->required()->type_name("PATH");

  app.option_defaults()->group("Output");
  app.add_option("-o,--output", raw.output, "The output file, or a folder for several (default: NAME.opt.onnx)")
      ->type_name("PATH");
  app.add_flag("--in-place", options.in_place, "Overwrite the input");
  app.add_flag("--dry-run", options.dry_run, "Report the savings and write nothing");
  app.add_flag("--external-data", options.external_data, "Put the weights in OUTPUT.data");
  app.add_option("-j,--jobs", command.jobs, "Models to work on at once (default: one a core)")
      ->type_name("N")
      ->check(CLI::Range(1, 256).description(""));

  app.option_defaults()->group("Rewrites");
  app.add_flag("--freeze-initializers", options.freeze_initializers,
               "Make initializers that are also inputs constants");
  app.add_option("--opset", options.opset, "Raise the opset, which allows more fusions, or lower it")->type_name("N");
  add_target_flag(app, options.target, "Rewrite for");
  add_shape_flags(app, raw);
  app.add_option("--fold-limit", raw.fold_limit, "Let each folded node grow the file by this much, as in 4096 or 10MB")
      ->type_name("BYTES");
  add_repeatable(app, "--disable", options.disable, "RULES", "Switch rules off (see `onnxsmith rules`)")
      ->delimiter(',');
  add_repeatable(app, "--enable", options.enable, "RULES", "Switch rules on")->delimiter(',');
  add_repeatable(app, "--only", options.only, "RULES", "Use these rules and the required repairs alone")
      ->delimiter(',');

  app.option_defaults()->group("Precision");
  app.add_option("--precision", raw.precision, "Convert to fp16, bf16 or fp32")
      ->type_name("TYPE")
      ->check(CLI::IsMember({"fp16", "bf16", "fp32"}).description(""));
  app.add_flag("--convert-io", options.convert_io, "Convert the inputs and outputs too");
  app.add_flag("--weights-only", options.weights_only, "Store weights in 16 bits and compute in fp32");
  add_repeatable(app, "--keep-fp32", options.keep_fp32, "NAMES",
                 "Operator types or node names, with * and ?, to keep in fp32")
      ->delimiter(',');

  app.option_defaults()->group("Verification");
  app.add_flag("--no-verify", raw.no_verify, "Do not run the result against the input");
  app.add_flag("--require-verified", options.require_verified, "Fail if the result cannot be verified");
  app.add_flag("--strict", options.strict, "Fail if a rewrite changes the results, instead of withdrawing it");
  app.add_option("--tolerance", options.verification.tolerance,
                 "Largest error, as a share of an output's magnitude (default: 1e-3; 1e-2 with 16-bit floats)")
      ->type_name("X");
  app.add_option("--seed", options.verification.seed, "Seed of the random samples")->type_name("N");
  add_repeatable(app, "--sample-shape", raw.shapes, "NAME=1,3,8,8", "The shape of an input's samples");
  add_repeatable(app, "--sample-range", raw.ranges, "NAME=LOW:HIGH", "The range of an input's samples, HIGH excluded");
  add_repeatable(app, "--sample-inputs", raw.sample_inputs, "PATH",
                 "Real inputs: .npz, .npy or a test_data_set folder");
  app.add_option("--runtime-library", raw.runtime_library, "The libonnxruntime.so to verify with")->type_name("PATH");

  app.option_defaults()->group("Report");
  app.add_flag("--json", command.json, "Print the report as JSON");
  app.add_flag("-q,--quiet", raw.quiet, "Print only warnings and errors");
  app.add_flag("-v,--verbose", raw.verbose, "Also print the samples, and where each rule acted");
}

void interpret(const RawFlags& raw, OptimizeCommand& command) {
  VerifyOptions& verification = command.options.verification;
  command.inputs.assign(raw.inputs.begin(), raw.inputs.end());
  command.options.output = raw.output;
  command.options.verify = !raw.no_verify;
  command.verbosity = raw.quiet ? Verbosity::quiet : raw.verbose ? Verbosity::verbose : Verbosity::normal;
  verification.sample_inputs.assign(raw.sample_inputs.begin(), raw.sample_inputs.end());
  for (const Precision precision : {Precision::fp16, Precision::bf16, Precision::fp32}) {
    if (raw.precision == name_of(precision)) command.options.precision = precision;
  }
  command.options.dims = parse_sizes("--dim", raw.dims);
  command.options.input_shapes = parse_shapes("--input-shape", raw.input_shapes);
  if (!raw.fold_limit.empty()) command.options.fold_limit = parse_bytes("--fold-limit", raw.fold_limit);
  verification.runtime_library = raw.runtime_library;
  verification.sample_shapes = parse_shapes("--sample-shape", raw.shapes);
  verification.sample_ranges = parse_ranges("--sample-range", raw.ranges);
}

}  // namespace

Command parse_arguments(int argc, char** argv) {
  CLI::App app("Repairs and shrinks ONNX models, and checks each result against its original.", "onnxsmith");
  app.set_version_flag("--version", "onnxsmith " + std::string(version()));
  app.footer("Example:\n  onnxsmith optimize model.onnx\n\n`onnxsmith COMMAND --help` lists a command's flags.\n");
  app.get_formatter()->column_width(34);
#if CLI11_VERSION_MAJOR > 2 || CLI11_VERSION_MINOR >= 6
  app.get_formatter()->enable_footer_formatting(false);
#endif

  OptimizeCommand optimize{.jobs = available_cores()};
  RawFlags raw;
  CLI::App* optimize_app =
      app.add_subcommand("optimize", "Repair, shrink and verify models")->footer(kOptimizeExamples);
  add_optimize_flags(*optimize_app, optimize, raw);

  CheckCommand check;
  CLI::App* check_app =
      app.add_subcommand("check", "Say what is wrong with a model, and what mends it")
          ->footer("Exit status: 0 no known blocker, 1 errors were found, 2 wrong call, 3 bad input.\n");
  add_check_flags(*check_app, check, raw);

  RulesCommand rules;
  CLI::App* rules_app = app.add_subcommand("rules", "List every rewrite by name")->footer("");
  rules_app->add_flag("--json", rules.json, "Print the list as JSON");
  app.require_subcommand(0, 1);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Answered();
  } catch (const CLI::ParseError& error) {
    fail_usage("{}\nSee `onnxsmith {}--help`.", printable(error.what()),
               app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ");
  }
  if (rules_app->parsed()) return rules;
  if (check_app->parsed()) {
    check.input = raw.output;
    check.options.dims = parse_sizes("--dim", raw.dims);
    check.options.input_shapes = parse_shapes("--input-shape", raw.input_shapes);
    return check;
  }
  if (!optimize_app->parsed())
    fail_usage("no command was given\nTry `onnxsmith optimize model.onnx`, or `onnxsmith --help`.");
  interpret(raw, optimize);
  return optimize;
}

}  // namespace onnxsmith::cli
