#include "platform/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

fs::path absolute_path(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored);
}

fs::path typed_path(const std::string& text) { return text; }

fs::path real_path(const fs::path& path, std::error_code& error) { return fs::canonical(path, error); }

std::optional<fs::path> link_target(const fs::path& entry) {
  std::error_code error;
  const fs::path target = fs::read_symlink(entry, error);
  return error ? std::nullopt : std::optional(target);
}

std::vector<fs::path> with_wildcards_expanded(const fs::path& path) { return {path}; }

fs::path entry_of(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(absolute_path(folder_of(path)), ignored) / path.filename();
}

fs::path name_key(const fs::path& entry) { return entry; }

void sync_folder(const fs::path& folder) {
  if (const Descriptor opened = open_folder(folder)) fsync(opened.number());
}

FolderLock::FolderLock(const fs::path& folder) : folder_(open_folder(folder)) {
  if (folder_) flock(folder_.number(), LOCK_EX);
}

}  // namespace onnxsmith
