#include "platform/signals.h"

#include <unistd.h>

#include <csignal>

#include "platform/interruption.h"

namespace onnxsmith {
namespace {

void handle(int number, void (*handler)(int)) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;  // as nohup asks
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void install_signal_handlers() {
  // A reader that has seen enough, such as `head`, is no cause for a message.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE})
    handle(number, [](int raised) { native::on_interrupt(raised, raised != SIGPIPE); });
  handle(SIGBUS, [](int) { native::on_unreadable_input(); });
  handle(SIGXFSZ, SIG_IGN);
}

void interrupt_self() { kill(getpid(), SIGTERM); }

void native::write_to_stderr(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
}

void native::end_by_interrupt(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace onnxsmith
