#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace onnxsmith {

// The least limit on the memory of this process's control group and those around it, in either version of Linux's
// cgroups. `root` is that of the file system.
std::optional<std::uint64_t> cgroup_memory_limit(const std::filesystem::path& root = "/");

}  // namespace onnxsmith
