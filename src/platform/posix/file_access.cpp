#include "platform/file_access.h"

#include <sys/stat.h>
#include <unistd.h>

namespace onnxsmith {

std::optional<FileAccess> FileAccess::of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileAccess{status.st_mode & 0777U, status.st_uid, status.st_gid};
}

void FileAccess::give_to(const Descriptor& file) const {
  constexpr auto kUnchanged = static_cast<std::uint32_t>(-1);
  const bool keeps_group = fchown(file.number(), kUnchanged, group) == 0;
  const std::uint32_t beyond_others = S_IRWXG & ~((mode & S_IRWXO) << 3);
  fchmod(file.number(), keeps_group ? mode : mode & ~beyond_others);
  // Only root may give a file away.
  [[maybe_unused]] const int refused = fchown(file.number(), owner, kUnchanged);
}

}  // namespace onnxsmith
