#include "platform/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif
#ifdef __linux__
#include <sys/prctl.h>
#else
extern char** environ;
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

namespace onnxsmith {
namespace {

bool wait_for(const Descriptor& socket, short event, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return false;
    pollfd request{socket.number(), event, 0};
    const int ready = poll(&request, 1, static_cast<int>(std::min<std::int64_t>(left.count(), 60'000)));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
}

// No other child may inherit them.
std::array<Descriptor, 2> connected_sockets() {
  std::array<int, 2> ends{};
#ifdef SOCK_CLOEXEC
  constexpr int kType = SOCK_STREAM | SOCK_CLOEXEC;
#else
  constexpr int kType = SOCK_STREAM;
#endif
  if (socketpair(AF_UNIX, kType, 0, ends.data()) != 0) throw std::system_error(errno, std::generic_category());
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void end_with_parent() {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#else
  std::thread([parent = getppid()] {
    while (getppid() == parent) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    _exit(1);
  }).detach();
#endif
}

}  // namespace

bool Channel::send_bytes(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (errno != EAGAIN || !wait_for(socket_, POLLOUT, deadline))) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool Channel::receive_bytes(char* bytes, size_t size, Deadline deadline) {
  for (size_t done = 0; done < size;) {
    const ssize_t received = recv(socket_.number(), bytes + done, size - done, MSG_DONTWAIT);
    if (received == 0 || (received < 0 && (errno != EAGAIN || !wait_for(socket_, POLLIN, deadline)))) return false;
    done += std::max<ssize_t>(received, 0);
  }
  return true;
}

ChildProcess::ChildProcess(std::vector<std::string> arguments) {
  auto [own_end, child_end] = connected_sockets();
  channel_ = Channel(std::move(own_end));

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
  end_with_parent();
  const rlimit memory{memory_limit, memory_limit};
  setrlimit(RLIMIT_DATA, &memory);
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
#ifdef __GLIBC__
  // Without this, glibc would take fresh pages for most tensors that are too small for the BlockCache.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
  return Channel(Descriptor(STDIN_FILENO));
}

}  // namespace onnxsmith
