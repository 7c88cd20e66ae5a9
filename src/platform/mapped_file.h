#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "platform/descriptor.h"

namespace onnxsmith {

// A read-only file in memory that holds no descriptor open, so a model may have thousands of data files.
//
// view() notes which parts were touched and hands the least recently used back to the system, so that resident
// memory stays bounded however large the files are. Released bytes stay readable. Safe to use from many threads.
class MappedFile {
 public:
  // Throws an input error that names the path.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return bytes_.size(); }

  // The whole file, for readers that skip through it. They report what they read with touch().
  std::string_view bytes() const { return bytes_; }
  void touch(std::string_view part) const;

  std::string_view view(std::uint64_t offset, std::uint64_t size) const;

  // A descriptor of the mapped file, or an empty one if the path has since been given to another.
  Descriptor reopen() const;

 private:
  std::string path_;
  std::string_view bytes_;
  std::uint64_t device_ = 0;
  std::uint64_t inode_ = 0;
};

struct FileRange {
  std::shared_ptr<const MappedFile> file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

}  // namespace onnxsmith
