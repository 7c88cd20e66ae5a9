#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/descriptor.h"
#include "platform/file_access.h"
#include "platform/mapped_file.h"
#include "platform/signals.h"

namespace onnxsmith {

// A new file under a hidden name beside `destination`, removed again unless it is published or kept.
// Failures are output errors that name the destination.
class TemporaryFile {
 public:
  // Without `access`, it is made like any new file.
  TemporaryFile(const std::filesystem::path& destination, const std::optional<FileAccess>& access);
  // A private file in the system's folder for temporary files, which is never published.
  TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  // A hint. The file system then need not find room block by block.
  void reserve(std::uint64_t bytes);
  void append(std::string_view bytes);
  // Copies inside the kernel where it can, so the bytes never enter this process.
  void append(const FileRange& range);

  void finish();
  // After finish(): waits until the bytes would survive a power cut.
  void sync();

  // Replaces a file of the destination's folder in one step. A link there is replaced, never written through.
  void publish_as(const std::filesystem::path& path);
  // Leaves the file under its hidden name, whatever happens to this object or the process.
  void keep() { removal_.reset(); }

 private:
  void create(const std::filesystem::path& folder, bool is_private);
  void flush();
  void write_all(std::string_view bytes);
  [[noreturn]] void fail() const;

  std::filesystem::path destination_;  // empty for one that is never published
  std::filesystem::path path_;
  std::optional<RemovedOnSignal> removal_;
  Descriptor file_;
  Descriptor lock_;  // the same file, held for as long as it is in use
  std::string buffer_;
  std::uint64_t size_ = 0;
};

bool is_temporary_name(const std::filesystem::path& path);

// The temporary files in a folder that no process is using, as `kill -9` leaves them. Sorted.
std::vector<std::filesystem::path> abandoned_files(const std::filesystem::path& folder);

}  // namespace onnxsmith
