// Preloaded, this prints each fsync and rename to stderr, with the name that the file has at that moment.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <string>

extern "C" int fsync(int descriptor) {
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  std::fprintf(stderr, "fsync %s\n", path.c_str());
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}

extern "C" int rename(const char* from, const char* to) noexcept {
  std::fprintf(stderr, "rename %s %s\n", from, to);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
