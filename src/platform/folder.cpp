#include "platform/folder.h"

#include <algorithm>

namespace onnxsmith {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path path_within(const fs::path& folder, const fs::path& path) {
  return fs::path(path.native().substr(folder.native().size())).relative_path();
}

std::vector<fs::path> entries_along(const fs::path& path) {
  constexpr size_t kMostLinks = 40;
  std::vector<fs::path> entries{entry_of(path)};
  while (entries.size() <= kMostLinks) {
    const std::optional<fs::path> target = link_target(entries.back());
    if (!target) break;
    entries.push_back(entry_of(target->has_root_directory() ? *target : entries.back().parent_path() / *target));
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

}  // namespace onnxsmith
