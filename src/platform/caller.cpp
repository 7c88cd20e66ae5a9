#include "platform/caller.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iostream>
#include <thread>

#include "base/text.h"

namespace onnxsmith {

std::optional<std::vector<std::string>> read_arguments_from_stdin() {
  std::string line;
  std::getline(std::cin, line);
  std::int64_t left = parse_integer(line).value_or(-1);
  std::vector<std::string> arguments;
  while (left > 0 && std::getline(std::cin, arguments.emplace_back(), '\0') && !std::cin.eof())
    left -= std::ssize(arguments.back()) + 1;
  if (left != 0) return std::nullopt;
  return arguments;
}

void terminate_with_stdin() {
  std::thread([] {
    // Not through a stream, whose lock would hold up the flushing at exit.
    char byte = 0;
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) count = read(STDIN_FILENO, &byte, 1);
    kill(getpid(), SIGTERM);
  }).detach();
}

}  // namespace onnxsmith
