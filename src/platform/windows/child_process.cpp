#include "platform/child_process.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "platform/file_calls.h"
#include "platform/windows/win32.h"

namespace onnxsmith {
namespace {

constexpr DWORD kPipeBytes = 1 << 20;
constexpr DWORD kStoppedByParent = 0x4f53;

void require(bool has_succeeded) {
  if (!has_succeeded) throw std::system_error(native::last_error());
}

// `start` begins a read or a write of some of the bytes that are not `done` yet.
template <class Start>
bool transfer(const Descriptor& pipe, size_t size, Deadline deadline, Start start) {
  const Descriptor event = owned(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  for (size_t done = 0; done < size;) {
    OVERLAPPED operation{.hEvent = event.handle()};
    if (!start(done, static_cast<DWORD>(std::min<size_t>(size - done, kPipeBytes)), &operation) &&
        GetLastError() != ERROR_IO_PENDING)
      return false;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (WaitForSingleObject(event.handle(), std::clamp<std::int64_t>(left.count(), 0, INFINITE)) != WAIT_OBJECT_0)
      CancelIoEx(pipe.handle(), &operation);
    DWORD count = 0;
    if (GetOverlappedResult(pipe.handle(), &operation, &count, TRUE) == 0) return false;
    done += count;
  }
  return true;
}

// Only a named pipe can be waited for with a deadline.
std::array<Descriptor, 2> connected_pipe() {
  static std::atomic<unsigned> counter = 0;
  const std::string name = fmt::format(R"(\\.\pipe\onnxsmith-{}-{})", native::process_id(), counter++);
  Descriptor own_end =
      owned(CreateNamedPipeA(name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                             PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
  require(static_cast<bool>(own_end));
  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  Descriptor child_end = owned(CreateFileA(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, &inherited, OPEN_EXISTING,
                                           FILE_FLAG_OVERLAPPED, nullptr));
  require(static_cast<bool>(child_end));
  return {std::move(own_end), std::move(child_end)};
}

// As the C runtime takes it apart again: backslashes count double before a quote.
std::wstring command_line(const std::vector<std::string>& arguments) {
  std::string line;
  for (const std::string& argument : arguments) {
    line += '"';
    size_t backslashes = 0;
    for (const char letter : argument) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line += std::string(backslashes, '\\') + "\" ";
  }
  return std::filesystem::path(line).native();
}

Descriptor job_with(DWORD limit, std::uint64_t memory = 0) {
  Descriptor job = owned(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{.BasicLimitInformation = {.LimitFlags = limit},
                                              .ProcessMemoryLimit = memory};
  SetInformationJobObject(job.handle(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
  return job;
}

}  // namespace

bool Channel::send_bytes(std::string_view bytes, Deadline deadline) {
  return transfer(socket_, bytes.size(), deadline, [&](size_t done, DWORD count, OVERLAPPED* operation) {
    return WriteFile(socket_.handle(), bytes.data() + done, count, nullptr, operation) != 0;
  });
}

bool Channel::receive_bytes(char* bytes, size_t size, Deadline deadline) {
  return transfer(socket_, size, deadline, [&](size_t done, DWORD count, OVERLAPPED* operation) {
    return ReadFile(socket_.handle(), bytes + done, count, nullptr, operation) != 0;
  });
}

ChildProcess::ChildProcess(std::vector<std::string> arguments) : job_(job_with(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)) {
  auto [own_end, child_end] = connected_pipe();
  channel_ = Channel(std::move(own_end));

  // It inherits this one handle, and none that another thread has made for a child of its own.
  HANDLE inherited = child_end.handle();
  // It is born into the job, since this process may die at any moment.
  HANDLE job = job_.handle();
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
  std::vector<char> attributes(size);
  STARTUPINFOEXW start{{.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES, .hStdInput = inherited},
                       reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data())};
  require(InitializeProcThreadAttributeList(start.lpAttributeList, 2, 0, &size) != 0 &&
          UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_JOB_LIST, &job, sizeof job, nullptr,
                                    nullptr) != 0 &&
          UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &inherited,
                                    sizeof inherited, nullptr, nullptr) != 0);
  // Without a console, it gets no Ctrl-C.
  constexpr DWORD kFlags = EXTENDED_STARTUPINFO_PRESENT | DETACHED_PROCESS;
  PROCESS_INFORMATION child{};
  const BOOL has_started =
      CreateProcessW(std::filesystem::path(arguments.front()).c_str(), command_line(arguments).data(), nullptr, nullptr,
                     TRUE, kFlags, nullptr, nullptr, &start.StartupInfo, &child);
  const std::error_code error = native::last_error();
  DeleteProcThreadAttributeList(start.lpAttributeList);
  if (has_started == 0) throw std::system_error(error);
  process_ = owned(child.hProcess);
  CloseHandle(child.hThread);
}

ChildProcess::Ending ChildProcess::stop() {
  if (!process_) return {};
  TerminateProcess(process_.handle(), kStoppedByParent);
  WaitForSingleObject(process_.handle(), INFINITE);
  DWORD status = 0;
  GetExitCodeProcess(process_.handle(), &status);
  process_.close();
  // The Task Manager and taskkill leave a 1.
  return {fmt::format("exit status {:#x}", status), status == kStoppedByParent || status == 1};
}

Channel connect_to_parent(std::uint64_t memory_limit) {
  // A crash must not open a window.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  AssignProcessToJobObject(job_with(JOB_OBJECT_LIMIT_PROCESS_MEMORY, memory_limit).handle(), GetCurrentProcess());
  return Channel(owned(GetStdHandle(STD_INPUT_HANDLE)));
}

}  // namespace onnxsmith
