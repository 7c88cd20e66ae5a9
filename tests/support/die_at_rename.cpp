// Preloaded, this kills the process just before its n-th rename, where n is $DIE_AT_RENAME.

#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

extern "C" int rename(const char* from, const char* to) noexcept {
  static long left = std::strtol(std::getenv("DIE_AT_RENAME"), nullptr, 10);
  if (--left == 0) std::raise(SIGKILL);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
