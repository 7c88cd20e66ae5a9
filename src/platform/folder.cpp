#include "platform/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path entry_of(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(folder_of(path), ignored), ignored) / path.filename();
}

std::vector<fs::path> entries_along(const fs::path& path) {
  constexpr size_t kMostLinks = 40;
  std::vector<fs::path> entries{entry_of(path)};
  while (entries.size() <= kMostLinks) {
    std::error_code error;
    const fs::path target = fs::read_symlink(entries.back(), error);
    if (error) break;
    entries.push_back(entry_of(entries.back().parent_path() / target));
  }
  return entries;
}

std::optional<std::vector<fs::path>> entries_in(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    entries.push_back(entry->path());
  if (error) return std::nullopt;
  std::ranges::sort(entries);
  return entries;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

void sync_folder(const fs::path& folder) {
  if (const Descriptor opened = open_folder(folder)) fsync(opened.number());
}

FolderLock::FolderLock(const fs::path& folder) : folder_(open_folder(folder)) {
  if (folder_) flock(folder_.number(), LOCK_EX);
}

}  // namespace onnxsmith
