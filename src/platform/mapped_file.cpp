#include "platform/mapped_file.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/fail.h"
#include "platform/file_calls.h"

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
    native::release_pages(windows_.front());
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

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : path_(path.string()) {
  const Descriptor file = native::open_for_reading(path);
  const std::optional<native::FileStatus> status = native::status_of(file);
  if (!status) {
    const std::error_code error = native::last_error();
    fail_input("cannot open {}: {}\nCheck the path and its permissions.", quote(path_), error.message());
  }
  if (!status->is_regular) {
    fail_input("{} is not a regular file\nGive the path of a file on disk; pipes cannot be mapped.", quote(path_));
  }
  device_ = status->device;
  inode_ = status->stamp.inode;
  if (status->stamp.size == 0) return;
  const char* address = native::map_file(file, status->stamp.size);
  if (address == nullptr) {
    const std::error_code error = native::last_error();
    fail_input("cannot map {}: {}\nCopy it to a local disk, or raise `ulimit -v`.", quote(path_), error.message());
  }
  bytes_ = {address, static_cast<size_t>(status->stamp.size)};
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  resident_windows().forget(bytes_);
  native::unmap_file(bytes_);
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
  Descriptor file = native::open_for_reading(path_);
  const std::optional<native::FileStatus> status = native::status_of(file);
  return status && status->device == device_ && status->stamp.inode == inode_ ? std::move(file) : Descriptor();
}

}  // namespace onnxsmith
