#include "platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <vector>

#include "base/fail.h"
#include "platform/system.h"

namespace onnxsmith {
namespace {

// One page fault can map a whole huge page, so residency is counted in windows of that size.
constexpr std::uint64_t kWindowBytes = std::uint64_t{2} << 20;
constexpr size_t kResidentWindows = 32;

class ResidentWindows {
 public:
  void touch(std::string_view file, std::uint64_t index) {
    const std::string_view window = file.substr(index * kWindowBytes, kWindowBytes);
    const std::scoped_lock lock(mutex_);
    std::erase_if(windows_, [&](std::string_view other) { return other.data() == window.data(); });
    windows_.push_back(window);
    if (windows_.size() <= kResidentWindows) return;
    madvise(const_cast<char*>(windows_.front().data()), windows_.front().size(), MADV_DONTNEED);
    windows_.erase(windows_.begin());
  }

  void forget(std::string_view file) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(windows_, [&](std::string_view window) {
      return window.data() >= file.data() && window.data() < file.data() + file.size();
    });
  }

 private:
  std::mutex mutex_;
  std::vector<std::string_view> windows_;  // the least recently used first
};

ResidentWindows& resident_windows() {
  static ResidentWindows windows;
  return windows;
}

// Without O_NONBLOCK, opening a named pipe waits for a writer.
Descriptor open_for_reading(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

}  // namespace

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  const Descriptor file = open_for_reading(path_);
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0) {
    fail_input("cannot open {}: {}\nCheck the path and its permissions.", quote(path_), last_system_error());
  }
  if (!S_ISREG(status.st_mode)) {
    fail_input("{} is not a regular file\nGive the path of a file on disk; pipes cannot be mapped.", quote(path_));
  }
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (status.st_size == 0) return;
  const void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (address == MAP_FAILED) {
    fail_input("cannot map {}: {}\nCopy it to a local disk, or raise `ulimit -v`.", quote(path_), last_system_error());
  }
  bytes_ = {static_cast<const char*>(address), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  resident_windows().forget(bytes_);
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::touch(std::string_view part) const {
  if (part.empty()) return;
  const std::uint64_t offset = part.data() - bytes_.data();
  for (std::uint64_t index = offset / kWindowBytes; index <= (offset + part.size() - 1) / kWindowBytes; ++index) {
    resident_windows().touch(bytes_, index);
  }
}

std::string_view MappedFile::view(std::uint64_t offset, std::uint64_t size) const {
  const std::string_view part = bytes_.substr(offset, size);
  touch(part);
  return part;
}

Descriptor MappedFile::reopen() const {
  Descriptor file = open_for_reading(path_);
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0) return Descriptor();
  return status.st_dev == device_ && status.st_ino == inode_ ? std::move(file) : Descriptor();
}

}  // namespace onnxsmith
