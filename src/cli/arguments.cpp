#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "cli/completion.h"
#include "cli/flag_values.h"
#include "cli/measure_caller.h"
#include "cli/terminal.h"
#include "cli/typed_arguments.h"
#include "platform/folder.h"
#include "platform/system.h"

namespace onnxsmith::cli {
namespace {

constexpr const char* kOptimizeFooter = R"(Examples:
  onnxsmith optimize model.onnx                      writes model.opt.onnx
  onnxsmith optimize model.onnx -o small.onnx --json
  onnxsmith optimize models/ -o optimised/ -j 4      a folder, four at a time
  onnxsmith optimize model.onnx --dry-run            what would be saved
  onnxsmith optimize model.onnx --precision fp16 --sample-inputs real.npz
  onnxsmith optimize model.onnx --quantize int8 --sample-inputs samples/
  onnxsmith optimize model.onnx --target tensorrt --dim batch=1
  onnxsmith optimize model.onnx --sample-shape image=1,3,224,224

Exit status: 0 done, 1 results differ, 2 wrong call, 3 bad input, 4 output not written.
)";

using Texts = std::vector<std::string>;

// Adds the flags of one command, each of which writes straight into its options.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  void group(const char* name) { app_.option_defaults()->group(name); }
  template <class Value>
  void toggle(const char* name, Value& value, const char* help) {
    app_.add_flag(name, value, help);
  }
  void action(const char* name, const std::function<void()>& act, const char* help) {
    app_.add_flag_callback(name, act, help);
  }

  template <class Value>
  CLI::Option* single(const char* name, Value& value, const char* type, const std::string& help) {
    return app_.add_option(name, value, help)->type_name(type);
  }

  CLI::Option* text(const char* name, const std::function<void(const std::string&)>& take, const char* type,
                    const char* help) {
    return app_.add_option_function(name, take, help)->type_name(type);
  }

  CLI::Option* path(const char* name, std::filesystem::path& value, const char* help) {
    return text(name, [&value](const std::string& given) { value = typed_path(given); }, "PATH", help);
  }

  CLI::Option* model(const char* name, std::filesystem::path& value, const char* help) {
    const auto take = [&value](const std::string& given) {
      const std::vector<std::filesystem::path> found = with_wildcards_expanded(typed_path(given));
      if (found.size() > 1) fail_usage("{} names {} files\nName one model.", quote(given), found.size());
      value = found.front();
    };
    return text(name, take, "PATH", help)->required();
  }

  // The name ends in the text, in braces, that counts when the flag stands alone.
  void optional_text(const char* name, const std::function<void(const std::string&)>& take, const char* help) {
    app_.add_flag(name, std::string(help))->each(take);
  }
  // One value for each occurrence, so that the flag cannot swallow the input after it.
  CLI::Option* repeated(const char* name, const std::function<void(const Texts&)>& take, const char* type,
                        const char* help) {
    return app_.add_option_function(name, take, help)->type_name(type)->allow_extra_args(false);
  }

  CLI::Option* paths(const char* name, std::vector<std::filesystem::path>& values, const char* help) {
    const auto take = [&values](const Texts& given) {
      for (const std::string& each : given)
        std::ranges::copy(with_wildcards_expanded(typed_path(each)), std::back_inserter(values));
    };
    return repeated(name, take, "PATH", help);
  }

  CLI::Option* names(const char* name, Texts& values, const char* type, const char* help) {
    return repeated(name, [&values](const Texts& given) { values = given; }, type, help);
  }

  template <class Map>
  void named(const char* name, Map& values, Map (*parse)(std::string_view, const Texts&), const char* type,
             const char* help) {
    repeated(name, [name, &values, parse](const Texts& given) { values = parse(name, given); }, type, help);
  }

  // CLI11's own conversion reads 017 as octal and 0,001 as 1. An empty value, as an unset shell variable gives, is
  // none.
  template <class Value, class Parsed>
  void parsed(const char* name, Value& value, Parsed (*parse)(std::string_view, std::string_view), const char* type,
              const char* help) {
    const auto take = [flag = split(name, ',').back(), &value, parse](const std::string& given) {
      if (!given.empty()) value = parse(flag, given);
    };
    text(name, take, type, help);
  }

 private:
  CLI::App& app_;
};

template <class Options>
void add_setting_flags(Flags& flags, Options& options, const std::string& verb) {
  flags.single("--target", options.target, "TARGET", verb + " one of " + join(targets(), ", "));
  flags.named("--dim", options.dims, parse_sizes, "NAME=SIZE", "Fix a named dim of the inputs");
  flags.named("--input-shape", options.input_shapes, parse_shapes, "NAME=1,3,8,8",
              "Fix the shape of an input, or replace it");
}

void add_criteria_flags(Flags& flags, VerifyOptions& options) {
  flags.repeated(
      "--tolerance", [&](const Texts& given) { parse_tolerances(given, options); }, "[OUTPUT=]X",
      "Largest error, as a share of an output's magnitude (default: 1e-3; 1e-2 with 16-bit floats)");
  flags.named("--measure", options.measure, parse_measures, "[OUTPUT=]NAME",
              "What decides: max-error, channel-error, cosine, kl, top1, snr or spectrum");
  options.measure_function = measure_of_caller();
}

void add_sample_flags(Flags& flags, VerifyOptions& options) {
  flags.parsed("--seed", options.seed, parse_seed, "N", "Seed of the random samples");
  flags.named("--sample-shape", options.sample_shapes, parse_shapes, "NAME=1,3,8,8", "The shape of an input's samples");
  flags.named("--sample-range", options.sample_ranges, parse_ranges, "NAME=LOW:HIGH",
              "The range of an input's samples, HIGH excluded");
  flags.paths("--sample-inputs", options.sample_inputs,
              "Real inputs: .npz, .npy or .pb files, images, WAV files, or folders of them");
  flags.single("--image-norm", options.image_norm, "NORM",
               "How images become floats: unit, signed, imagenet, clip, raw or MEAN:DEVIATION");
  flags.named("--assume-values", options.assume_values, parse_values, "NAME=0,1",
              "Promise that an input holds only these numbers");
  flags.paths("--custom-ops", options.custom_ops, "A library with the kernels of custom operators");
  flags.single("--engine", options.engine, "onnxruntime|openvino", "What runs the models (default: onnxruntime)");
  flags.path("--runtime-library", options.runtime_library, "The shared library of that engine");
  flags.single("--provider", options.provider, "NAME",
               "An execution provider or a device of that engine, such as cuda (default: cpu)");
}

void add_report_flags(Flags& flags, Presentation& presentation, bool has_page) {
  flags.group("Report");
  flags.toggle("--json", presentation.json, "Print the report as JSON");
  if (has_page) flags.path("--report", presentation.page, "Also write the report as one HTML page");
  flags.action("-v,--verbose", [&] { presentation.verbosity = Verbosity::verbose; }, "Leave nothing out");
}

void add_flags(Flags flags, OptimizeCommand& command) {
  OptimizeOptions& options = command.options;
  flags.paths("input", command.inputs, "Models, binary or text, or folders of them")->required()->allow_extra_args();

  flags.group("Output");
  flags.path("-o,--output", options.output, "The output file, or a folder for several (default: NAME.opt.onnx)");
  flags.toggle("--in-place", options.in_place, "Overwrite the input");
  flags.toggle("--dry-run", options.dry_run, "Report the savings and write nothing");
  const auto choose_storage = [&](const std::string& given) {
    options.external_data = parse_switch("--external-data", given);
    options.single_file = !options.external_data;
  };
  flags.optional_text("--external-data{true}", choose_storage,
                      "Put the weights in OUTPUT.data; =false puts them in the model");
  flags
      .names("--variants", command.variants, "NAMES", "Write a folder for the hub, with some of fp32,fp16,q8,q4,q4f16")
      ->delimiter(',');
  flags.toggle("--value-info", options.value_info, "Declare the type and shape of every inner value");
  flags.parsed("-j,--jobs", command.jobs, parse_jobs, "N", "Models to work on at once (default: one a core)");

  flags.group("Rewrites");
  add_setting_flags(flags, options, "Rewrite for");
  flags.parsed("--opset", options.opset, parse_whole_number, "N",
               "Raise the opset, which allows more fusions, or lower it");
  flags.parsed("--ir-version", options.ir_version, parse_whole_number, "N",
               "Set the IR version, for a runtime that refuses a newer one");
  flags.parsed("--minimize", options.minimize, parse_minimize, "size|memory|latency",
               "Also minimize the file, the intermediate tensors, or the time of a run on this machine");
  flags.toggle("--freeze-initializers", options.freeze_initializers,
               "Make initializers that are also inputs constants");
  flags.parsed("--fold-limit", options.fold_limit, parse_bytes, "BYTES",
               "Let each folded node grow the file by this much, as in 4096 or 10MB");
  flags.names("--disable", options.disable, "RULES", "Switch rules off (see `onnxsmith rules`)")->delimiter(',');
  flags.names("--enable", options.enable, "RULES", "Switch rules on")->delimiter(',');
  flags.names("--only", options.only, "RULES", "Use these rules and the required repairs alone")->delimiter(',');

  flags.paths("--rules", options.rules, "A file of your own rules");
  flags.names("--explain", options.explain, "RULES", "Say where these rules nearly matched, and why they declined")
      ->delimiter(',');

  flags.group("Surgery");
  flags.names("--inputs", options.inputs, "A,B", "Cut the graph so that it starts at these values");
  flags.names("--outputs", options.outputs, "C,D", "Cut the graph so that it ends at these values");
  flags.names("--add-output", options.add_output, "VALUE", "Make an inner value an output too");
  flags.named("--rename", options.rename, parse_names, "OLD=NEW", "Rename a value; all other flags take the old name");
  flags.toggle("--drop-unused-inputs", options.drop_unused_inputs, "Remove the inputs that nothing reads");
  flags.toggle("--remove-zipmap", options.remove_zipmap, "Give a classifier's scores as a tensor, not as maps");
  flags.toggle("--last-token-logits", options.last_token_logits, "Compute a decoder's logits for the last token alone");
  flags.named("--set-metadata", options.set_metadata, parse_entries, "KEY=VALUE",
              "Set an entry of the model's metadata");
  flags.optional_text(
      "--dynamic-batch{batch}", [&](const std::string& given) { options.dynamic_batch = parse_batch_name(given); },
      "Free a batch size that was baked in; =NAME names the dim");

  flags.group("Precision");
  flags.parsed("--precision", options.precision, parse_precision, "fp16|bf16|fp32", "Convert to this type");
  flags.parsed("--quantize", options.quantize, parse_quantization, "int8|int4",
               "Quantize the weights; with --tolerance, each layer gets the bits it needs");
  flags.parsed("--max-size", options.max_size, parse_bytes, "BYTES",
               "Quantize as little as fits this size, as in 80MB");
  flags.toggle("--standard-ops", options.standard_ops, "Quantize and fuse without the operators of com.microsoft");
  flags.toggle("--narrow-doubles", options.narrow_doubles, "Compute in fp32 what is float64");
  flags.toggle("--convert-io", options.convert_io, "Convert the inputs and outputs too");
  flags.toggle("--weights-only", options.weights_only, "Store weights in 16 bits and compute in fp32");
  flags.names("--keep-fp32", options.keep_fp32, "NAMES", "Operator types or node names, with * and ?, to keep in fp32")
      ->delimiter(',');

  flags.group("Verification");
  flags.action("--no-verify", [&] { options.verify = false; }, "Do not run the result against the input");
  flags.toggle("--require-verified", options.require_verified, "Fail if the result cannot be verified");
  flags.toggle("--strict", options.strict, "Fail if a rewrite changes the results, instead of withdrawing it");
  add_criteria_flags(flags, options.verification);
  add_sample_flags(flags, options.verification);

  add_report_flags(flags, command, true);
  flags.toggle("--time", options.time, "Also time the input and the result");
  flags.action("-q,--quiet", [&] { command.verbosity = Verbosity::quiet; }, "Print only warnings and errors");
}

void add_flags(Flags flags, CheckCommand& command) {
  flags.model("model", command.input, "A model, binary or text");
  add_setting_flags(flags, command.options, "Also judge it for");
  add_report_flags(flags, command, false);
}

void add_flags(Flags flags, InspectCommand& command) {
  flags.paths("model", command.inputs, "A model, or several or folders of them for a row each")
      ->required()
      ->allow_extra_args();
  add_setting_flags(flags, command.options, "Add the findings, and any score, of");
  flags.toggle("--nodes", command.options.nodes, "List each node");
  add_report_flags(flags, command, true);
}

void add_flags(Flags flags, CompareCommand& command) {
  flags.model("a", command.a, "The model to measure against");
  flags.model("b", command.b, "The other model");
  add_criteria_flags(flags, command.options.verification);
  add_sample_flags(flags, command.options.verification);
  add_report_flags(flags, command, true);
}

void add_flags(Flags flags, BenchCommand& command) {
  flags.paths("model", command.inputs, "Models that take the same inputs")->required()->allow_extra_args();
  add_sample_flags(flags, command.sampling);
  add_report_flags(flags, command, false);
}

void add_flags(Flags flags, RulesCommand& command) { flags.toggle("--json", command.json, "Print the list as JSON"); }

template <class Kind>
void add_command(CLI::App& app, std::optional<Command>& chosen, const char* name, const char* summary,
                 const char* footer, Kind defaults = {}) {
  const auto command = std::make_shared<Kind>(std::move(defaults));
  CLI::App* added =
      app.add_subcommand(name, summary)->footer(footer)->callback([&chosen, command] { chosen = *command; });
  add_flags(Flags(*added), *command);
}

// What may have been meant by the first argument that nothing took. Empty, or a sentence and a space.
std::string guess_at_stray_argument(const CLI::App& app) {
  Texts strays = app.remaining(true);
  std::erase(strays, "--");
  if (strays.empty()) return {};
  const std::string& stray = strays.front();
  Texts known;
  if (app.get_subcommands().empty()) {
    std::error_code ignored;
    if (std::filesystem::exists(stray, ignored)) return "A command comes first, as in `onnxsmith optimize MODEL`. ";
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  } else if (stray.starts_with("--")) {
    for (const CLI::Option* option : app.get_subcommands().front()->get_options()) {
      const std::string choices = option->get_type_name();
      if (std::ranges::count(split(choices, '|'), stray.substr(2)) > 0)
        return fmt::format("Write {} {}. ", option->get_name(), stray.substr(2));
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  }
  return known.empty() ? "" : "The nearest are " + nearest_names(stray, known) + ". ";
}

}  // namespace

Command parse_arguments(const std::vector<std::string>& arguments) {
  CLI::App app("Repairs, shrinks, converts and retargets ONNX models, and checks each result against its original.",
               "onnxsmith");
  // Otherwise a path that begins with a slash would pass for a flag there.
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", "onnxsmith " + std::string(version()));
  app.footer("Example:\n  onnxsmith optimize model.onnx\n\n`onnxsmith COMMAND --help` lists a command's flags.\n");
  app.get_formatter()->column_width(34);
#if CLI11_VERSION_MAJOR > 2 || CLI11_VERSION_MINOR >= 6
  app.get_formatter()->enable_footer_formatting(false);
#endif

  std::optional<Command> chosen;
  add_command(app, chosen, "optimize", "Repair, shrink, convert, retarget and verify models", kOptimizeFooter,
              OptimizeCommand{.jobs = available_cores()});
  add_command<CheckCommand>(app, chosen, "check", "Say what is wrong with a model, and what mends it",
                            "Exit status: 0 no known blocker, 1 errors were found, 2 wrong call, 3 bad input.\n");
  add_command<InspectCommand>(app, chosen, "inspect", "Show a model's interface, operators, weights and cost", "");
  add_command<CompareCommand>(app, chosen, "compare",
                              "Say whether two models give the same results, and where they part",
                              "Exit status: 0 they agree, 1 they differ, 2 wrong call, 3 they could not be run.\n");
  add_command<BenchCommand>(app, chosen, "bench", "Time how models load and run, and show their costliest operators",
                            "Example:\n  onnxsmith bench model.onnx model.opt.onnx --sample-shape input_ids=1,128\n");
  add_command<RulesCommand>(app, chosen, "rules", "List every rewrite by name", "");
  std::string shell;
  CLI::App* completion = app.add_subcommand("completion", "Print a script that completes commands and flags")
                             ->footer("Example:\n  source <(onnxsmith completion bash)\n");
  completion->add_option("shell", shell)
      ->required()
      ->type_name("bash|zsh")
      ->check(CLI::IsMember({"bash", "zsh"}).description(""));
  app.require_subcommand(0, 1);

  try {
    Texts reversed = as_meant(arguments);
    std::ranges::reverse(reversed);
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Answered();
  } catch (const CLI::ParseError& error) {
    fail_usage("{}\n{}See `onnxsmith {}--help`.", printable(error.what()), guess_at_stray_argument(app),
               app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ");
  }
  if (completion->parsed()) {
    print(shell == "bash" ? bash_completion(app) : zsh_completion(app));
    return Answered();
  }
  if (!chosen) fail_usage("no command was given\nTry `onnxsmith optimize model.onnx`, or `onnxsmith --help`.");
  return *chosen;
}

}  // namespace onnxsmith::cli
