#include "platform/child_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

namespace onnxsmith {

bool Channel::wait_for(short event, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return false;
    pollfd request{socket_.number(), event, 0};
    const int ready = poll(&request, 1, static_cast<int>(std::min<std::int64_t>(left.count(), 60'000)));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
}

bool Channel::send_bytes(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (errno != EAGAIN || !wait_for(POLLOUT, deadline))) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool Channel::receive_bytes(char* bytes, size_t size, Deadline deadline) {
  for (size_t done = 0; done < size;) {
    const ssize_t received = recv(socket_.number(), bytes + done, size - done, MSG_DONTWAIT);
    if (received == 0 || (received < 0 && (errno != EAGAIN || !wait_for(POLLIN, deadline)))) return false;
    done += std::max<ssize_t>(received, 0);
  }
  return true;
}

bool Channel::send(std::string_view message, Deadline deadline) {
  const std::uint64_t size = message.size();
  return send_bytes({reinterpret_cast<const char*>(&size), sizeof size}, deadline) && send_bytes(message, deadline);
}

std::optional<std::string> Channel::receive(Deadline deadline) {
  std::uint64_t size = 0;
  if (!receive_bytes(reinterpret_cast<char*>(&size), sizeof size, deadline)) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_bytes(message.data(), size, deadline)) return std::nullopt;
  return message;
}

ChildProcess::ChildProcess(std::vector<std::string> arguments) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor child_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, child_end.number(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });
  const int error = posix_spawn(&pid_, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

ChildProcess::Ending ChildProcess::stop() {
  if (pid_ == 0) return {};
  kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = 0;
  if (!WIFSIGNALED(status)) return {"exit status " + std::to_string(WEXITSTATUS(status))};
  const int number = WTERMSIG(status);
  return {strsignal(number), number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP};
}

Channel connect_to_parent(std::uint64_t memory_limit) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit memory{memory_limit, memory_limit};
  setrlimit(RLIMIT_DATA, &memory);
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  // Without this, glibc would take fresh pages for most tensors that are too small for the BlockCache.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  return Channel(Descriptor(STDIN_FILENO));
}

}  // namespace onnxsmith
