#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/mapped_file.h"
#include "base/signals.h"

namespace onnxsmith {

// A new file under a hidden name beside `destination`, removed again unless it is published or kept.
// Failures are output errors that name the destination.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::filesystem::path destination);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  void append(std::string_view bytes);
  // Copies inside the kernel where it can, so the bytes never enter this process.
  void append(const FileRange& range);

  // Ends the writing. With `durable`, waits until the bytes would survive a power cut.
  void finish(bool durable = false);

  // Replaces the destination in one step. A link there is replaced, never written through.
  void publish();
  // Leaves the file under its hidden name, whatever happens to this object or the process.
  void keep() { removal_.reset(); }

 private:
  void flush();
  void write_all(std::string_view bytes);
  [[noreturn]] void fail() const;

  std::filesystem::path destination_;
  std::filesystem::path path_;
  std::optional<RemovedOnSignal> removal_;
  Descriptor file_;
  std::string buffer_;
  std::uint64_t size_ = 0;
};

// A destination in the system's folder for temporary files, for a TemporaryFile that is never published.
std::filesystem::path scratch_destination();

// Keeps other processes from publishing into a folder meanwhile, where the file system has locks.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);

 private:
  Descriptor folder_;
};

// The folder that holds `path`; "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

}  // namespace onnxsmith
