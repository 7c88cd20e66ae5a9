#include "platform/file_calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace onnxsmith::native {
namespace {

FileStatus described(const struct stat& status) {
#ifdef __APPLE__
  const timespec written = status.st_mtimespec;
#else
  const timespec written = status.st_mtim;
#endif
  return {S_ISREG(status.st_mode),
          static_cast<std::uint64_t>(status.st_dev),
          {status.st_ino, status.st_size, written.tv_sec, written.tv_nsec}};
}

}  // namespace

std::error_code last_error() { return {errno, std::generic_category()}; }

std::uint64_t process_id() { return getpid(); }

Descriptor open_for_reading(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::optional<FileStatus> status_of(const Descriptor& file) {
  struct stat status{};
  return file && fstat(file.number(), &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

std::optional<FileStatus> status_of(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

Descriptor create_new(const std::filesystem::path& path, bool is_private) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666));
  if (file) flock(file.number(), LOCK_SH | LOCK_NB);
  return file;
}

Descriptor keep_in_use(const Descriptor& created, const std::filesystem::path& /*path*/) {
  return Descriptor(fcntl(created.number(), F_DUPFD_CLOEXEC, 0));
}

bool is_in_use(const std::filesystem::path& path) {
  const Descriptor file = open_for_reading(path);
  return !file || flock(file.number(), LOCK_EX | LOCK_NB) != 0;
}

#ifdef __linux__

void reserve(const Descriptor& file, std::uint64_t bytes) {
  fallocate(file.number(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes));
}

std::uint64_t copy_some(const Descriptor& source, std::uint64_t offset, std::uint64_t size, const Descriptor& target) {
  auto position = static_cast<loff_t>(offset);
  const ssize_t copied = copy_file_range(source.number(), &position, target.number(), nullptr, size, 0);
  return copied > 0 ? copied : 0;
}

#else

void reserve(const Descriptor&, std::uint64_t) {}

std::uint64_t copy_some(const Descriptor&, std::uint64_t, std::uint64_t, const Descriptor&) { return 0; }

#endif

std::optional<std::uint64_t> write_some(const Descriptor& file, std::string_view bytes) {
  // macOS refuses 2 GiB at once.
  const std::string_view part = bytes.substr(0, 1 << 30);
  const ssize_t written = write(file.number(), part.data(), part.size());
  if (written < 0) return errno == EINTR ? std::optional<std::uint64_t>(0) : std::nullopt;
  return written;
}

bool sync(const Descriptor& kept, const std::filesystem::path& /*path*/) {
#ifdef F_FULLFSYNC
  // There, fsync leaves the bytes in the drive's cache.
  if (fcntl(kept.number(), F_FULLFSYNC) == 0) return true;
#endif
  // EINVAL is from a file system that has nothing to sync.
  return fsync(kept.number()) == 0 || errno == EINVAL;
}

bool rename_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  return rename(from.c_str(), to.c_str()) == 0;
}

void remove_file(const char* path) { unlink(path); }

bool remove_empty_folder(const char* path) { return rmdir(path) == 0; }

const char* map_file(const Descriptor& file, std::uint64_t size) {
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  return address != MAP_FAILED ? static_cast<const char*>(address) : nullptr;
}

void unmap_file(std::string_view mapping) { munmap(const_cast<char*>(mapping.data()), mapping.size()); }

void release_pages(std::string_view part) { madvise(const_cast<char*>(part.data()), part.size(), MADV_DONTNEED); }

}  // namespace onnxsmith::native
