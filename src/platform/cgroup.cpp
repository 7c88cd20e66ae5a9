#include "platform/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "base/text.h"

namespace onnxsmith {

std::optional<std::uint64_t> cgroup_memory_limit(const std::filesystem::path& root) {
  std::optional<std::uint64_t> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH, and version 2 names no controllers.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const bool is_unified = controllers.empty();
    if (!is_unified && std::ranges::count(split(controllers, ','), "memory") == 0) continue;
    const std::filesystem::path mount = root / "sys/fs/cgroup" / (is_unified ? "" : "memory");
    // A container may see its own group as the top, and none of the folders that the path names.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      std::uint64_t limit = 0;
      if (std::ifstream(mount / group / (is_unified ? "memory.max" : "memory.limit_in_bytes")) >> limit)
        least = std::min(limit, least.value_or(limit));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace onnxsmith
