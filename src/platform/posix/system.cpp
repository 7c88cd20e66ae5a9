#include "platform/system.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "platform/cgroup.h"

namespace onnxsmith {

unsigned available_cores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

std::uint64_t available_memory() {
  static const std::uint64_t bytes = [] {
    const std::uint64_t physical = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    return std::min(physical, cgroup_memory_limit().value_or(physical));
  }();
  return bytes;
}

std::filesystem::path executable_path() {
  std::error_code ignored;
#ifdef __APPLE__
  std::string path(PATH_MAX, '\0');
  std::uint32_t size = PATH_MAX;
  return _NSGetExecutablePath(path.data(), &size) == 0 ? std::filesystem::canonical(path.c_str(), ignored) : "";
#else
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
#endif
}

std::filesystem::path scratch_folder() {
  const char* folder = std::getenv(kScratchVariable);
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

bool is_out_of_space(const std::error_code& error) { return error.value() == ENOSPC || error.value() == EDQUOT; }

bool is_held_by_another(const std::error_code& /*error*/) { return false; }

void set_environment_variable(const char* name, const char* value) { setenv(name, value, 1); }

void* load_symbol(const std::string& library, const char* symbol) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address == nullptr) throw std::runtime_error(dlerror());
  return address;
}

void* allocate_pages(size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(start, size, MADV_HUGEPAGE);
#endif
  return start;
}

void free_pages(void* start, size_t size) { munmap(start, size); }

}  // namespace onnxsmith
