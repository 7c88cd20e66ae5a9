#include "platform/caller.h"

#include <condition_variable>
#include <iostream>
#include <mutex>
#include <thread>
#include <utility>

#include "base/text.h"
#include "platform/console.h"
#include "platform/signals.h"

namespace onnxsmith {

namespace {

struct Inbox {
  std::mutex mutex;
  std::condition_variable has_line;
  std::string text;
};

// It is never freed, since the thread that fills it outlives main().
Inbox* inbox = nullptr;

}  // namespace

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
  inbox = new Inbox;
  std::thread([] {
    while (const std::optional<char> byte = read_byte_from_stdin()) {
      const std::scoped_lock lock(inbox->mutex);
      inbox->text += *byte;
      inbox->has_line.notify_one();
    }
    interrupt_self();
  }).detach();
}

bool has_caller() { return inbox != nullptr; }

std::string next_line_from_caller() {
  std::unique_lock lock(inbox->mutex);
  inbox->has_line.wait(lock, [] { return inbox->text.ends_with('\n'); });
  inbox->text.pop_back();
  return std::exchange(inbox->text, {});
}

}  // namespace onnxsmith
