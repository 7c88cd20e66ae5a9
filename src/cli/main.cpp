#include "base/signals.h"
#include "cli/commands.h"
#include "cli/terminal.h"

int main(int argc, char** argv) {
  using namespace onnxsmith;
  install_signal_handlers();
  try {
    return std::visit([](const auto& command) { return cli::run(command); }, cli::parse_arguments(argc, argv));
  } catch (const Error& error) {
    cli::print_error(error.what());
    return static_cast<int>(error.kind());
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    return static_cast<int>(ErrorKind::input);
  }
}
