#include "base/signals.h"
#include "cli/arguments.h"
#include "cli/findings_text.h"
#include "cli/json_report.h"
#include "cli/optimize_command.h"
#include "cli/terminal.h"
#include "cli/text_report.h"
#include "onnxsmith/onnxsmith.h"

int main(int argc, char** argv) {
  using namespace onnxsmith;
  install_signal_handlers();
  try {
    const cli::Command command = cli::parse_arguments(argc, argv);
    if (const auto* optimize = std::get_if<cli::OptimizeCommand>(&command)) return cli::run_optimize(*optimize);
    if (const auto* checking = std::get_if<cli::CheckCommand>(&command)) {
      const CheckReport report = check(checking->input, checking->options);
      cli::print(checking->json ? cli::json_report(report) : cli::check_text(report, checking->verbose));
      return !report.findings.empty() && report.findings.front().severity == Severity::error ? 1 : 0;
    }
    if (const auto* listing = std::get_if<cli::RulesCommand>(&command)) {
      cli::print(listing->json ? cli::json_rule_list(rules()) : cli::rule_list(rules()));
    }
    return 0;
  } catch (const Error& error) {
    cli::print_error(error.what());
    return static_cast<int>(error.kind());
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    return static_cast<int>(ErrorKind::input);
  }
}
