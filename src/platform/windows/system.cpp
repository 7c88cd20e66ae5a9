#include "platform/system.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <stdexcept>

#include "platform/file_calls.h"
#include "platform/folder.h"
#include "platform/windows/win32.h"

namespace onnxsmith {
namespace {

constexpr DWORD kLongestPath = 32768;

}  // namespace

unsigned available_cores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  // The mask is 0 for a process that spans several groups of processors.
  return own != 0 ? std::popcount(own) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

std::uint64_t available_memory() {
  MEMORYSTATUSEX memory{.dwLength = sizeof memory};
  GlobalMemoryStatusEx(&memory);
  std::uint64_t bytes = memory.ullTotalPhys;
  // A container is a job.
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr);
  const DWORD limits = job.BasicLimitInformation.LimitFlags;
  if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) bytes = std::min(bytes, job.JobMemoryLimit);
  if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) bytes = std::min(bytes, job.ProcessMemoryLimit);
  return bytes;
}

std::filesystem::path executable_path() {
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), kLongestPath));
  return path;
}

std::filesystem::path scratch_folder() {
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetTempPathW(kLongestPath, path.data()));
  return path;
}

bool is_out_of_space(const std::error_code& error) {
  return error == std::errc::no_space_on_device || error.value() == ERROR_DISK_QUOTA_EXCEEDED;
}

bool is_held_by_another(const std::error_code& error) { return error.value() == ERROR_SHARING_VIOLATION; }

void set_environment_variable(const char* name, const char* value) { _putenv_s(name, value); }

void* load_symbol(const std::string& library, const char* symbol) {
  // What it needs in turn is looked for beside it and beside this program, and never in the current folder.
  const HMODULE module = LoadLibraryExW(absolute_path(library).c_str(), nullptr,
                                        LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC address = module != nullptr ? GetProcAddress(module, symbol) : nullptr;
  if (address == nullptr) throw std::runtime_error(native::last_error().message());
  return reinterpret_cast<void*>(address);
}

void* allocate_pages(size_t size) { return VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }

void free_pages(void* start, size_t /*size*/) { VirtualFree(start, 0, MEM_RELEASE); }

}  // namespace onnxsmith
