#pragma once

#include <cstdint>
#include <filesystem>

namespace onnxsmith {

// Differs once the file at a path has been written to, replaced, made or removed.
struct FileStamp {
  static FileStamp of(const std::filesystem::path& path);
  bool operator==(const FileStamp&) const = default;

  std::uint64_t inode = 0;
  std::int64_t size = -1;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
};

}  // namespace onnxsmith
