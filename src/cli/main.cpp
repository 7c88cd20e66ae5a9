#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/fail.h"
#include "cli/commands.h"
#include "cli/outcome.h"
#include "cli/terminal.h"
#include "platform/caller.h"
#include "platform/console.h"
#include "platform/signals.h"

namespace onnxsmith::cli {
namespace {

std::vector<std::string> arguments_of(int argc, char** argv) {
  std::vector<std::string> given(argv + std::min(argc, 1), argv + argc);
  if (given != std::vector<std::string>{"--arguments-from-stdin"}) return given;
  std::optional<std::vector<std::string>> piped = read_arguments_from_stdin();
  if (!piped) fail_usage("the arguments on stdin are malformed\nThat flag is for the Python package alone.");
  terminate_with_stdin();
  return std::move(*piped);
}

int run_program(int argc, char** argv) {
  try {
    const auto command = parse_arguments(arguments_of(argc, argv));
    const int status = std::visit([](const auto& each) { return run(each); }, command);
    if (status == 0 && std::ferror(stdout) != 0)
      fail_output(
          "the work was done, but its report could not be written to stdout\nFree some space, or send it elsewhere.");
    return status;
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    print_error(error.what());
    return static_cast<int>(error.kind());
  }
}

}  // namespace
}  // namespace onnxsmith::cli

int main(int argc, char** argv) {
  onnxsmith::install_signal_handlers();
  onnxsmith::prepare_standard_streams();
  const int status = onnxsmith::cli::run_program(argc, argv);
#ifndef ONNXSMITH_SANITIZE
  // Taking those schemas apart again would only cost time. The leak check needs an ordinary exit.
  std::fflush(nullptr);
  std::_Exit(status);
#endif
  return status;
}
