#include "platform/temporary_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "base/fail.h"
#include "platform/folder.h"
#include "platform/system.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kBufferBytes = std::uint64_t{1} << 20;
// Below this, a copy through the buffer costs less than the system calls of a direct one.
constexpr std::uint64_t kDirectBytes = std::uint64_t{1} << 16;

constexpr std::string_view kNamePrefix = ".onnxsmith-";

std::filesystem::path scratch_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

std::string_view advice(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT: return "Free some space, or choose another place with -o.";
    case EFBIG: return "Raise the file size limit (ulimit -f), or choose another file system with -o.";
    case ENOENT: return "Create the folder, or choose another with -o.";
    default: return "Choose another place with -o.";
  }
}

}  // namespace

TemporaryFile::TemporaryFile(const std::filesystem::path& destination, const std::optional<FileAccess>& access)
    : destination_(destination) {
  create(folder_of(destination), access.has_value());
  if (access) access->give_to(file_);
}

TemporaryFile::TemporaryFile() { create(scratch_folder(), true); }

void TemporaryFile::create(const std::filesystem::path& folder, bool is_private) {
  static std::atomic<unsigned> counter = 0;
  const UninterruptedSection section;
  do {
    path_ = folder / fmt::format("{}{}-{}.tmp", kNamePrefix, getpid(), counter++);
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666));
  } while (!file_ && errno == EEXIST);
  if (!file_) fail();
  removal_.emplace(path_.string());
  flock(file_.number(), LOCK_SH | LOCK_NB);
}

TemporaryFile::~TemporaryFile() {
  if (removal_) unlink(path_.c_str());
}

void TemporaryFile::reserve(std::uint64_t bytes) {
  if (bytes >= kBufferBytes) fallocate(file_.number(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes));
}

void TemporaryFile::append(std::string_view bytes) {
  size_ += bytes.size();
  if (bytes.size() >= kDirectBytes) {
    flush();
    write_all(bytes);
    return;
  }
  buffer_ += bytes;
  if (buffer_.size() >= kBufferBytes) flush();
}

void TemporaryFile::append(const FileRange& range) {
  auto offset = static_cast<loff_t>(range.offset);
  std::uint64_t left = range.size;
  if (const Descriptor source = left >= kDirectBytes ? range.file->reopen() : Descriptor()) {
    flush();
    // Whatever stops this, such as two different file systems, the plain copy below goes on or reports.
    while (left > 0) {
      const long copied = syscall(SYS_copy_file_range, source.number(), &offset, file_.number(), nullptr, left, 0);
      if (copied <= 0) break;
      left -= copied;
      size_ += copied;
    }
  }
  for (std::uint64_t done = 0; done < left; done += kBufferBytes) {
    append(range.file->view(offset + done, std::min(kBufferBytes, left - done)));
  }
}

// Network file systems report a late write only on closing.
void TemporaryFile::finish() {
  flush();
  lock_ = Descriptor(fcntl(file_.number(), F_DUPFD_CLOEXEC, 0));
  if (!lock_ || !file_.close()) fail();
}

void TemporaryFile::sync() {
  // EINVAL is from a file system that has nothing to sync.
  if (fsync(lock_.number()) != 0 && errno != EINVAL) fail();
}

void TemporaryFile::publish_as(const std::filesystem::path& path) {
  if (rename(path_.c_str(), path.c_str()) != 0) fail();
  keep();
}

void TemporaryFile::flush() {
  write_all(buffer_);
  buffer_.clear();
}

void TemporaryFile::write_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_.number(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0 && errno == EFAULT) {
      fail_input("an input file was cut short while in use\nRun again once nothing else is writing it.");
    }
    if (written < 0) fail();
    bytes.remove_prefix(written);
  }
}

void TemporaryFile::fail() const {
  const int error = errno;
  const std::string cause = last_system_error();
  if (destination_.empty()) {
    fail_output(
        "cannot write a temporary file in {}: {}\nNo existing file was harmed. Set TMPDIR to a folder with room for "
        "the model.",
        quote(folder_of(path_).string()), cause);
  }
  fail_output("cannot write {}: {}\nNo existing file was harmed. {}", quote(destination_.string()), cause,
              advice(error));
}

bool is_temporary_name(const std::filesystem::path& path) { return path.filename().string().starts_with(kNamePrefix); }

std::vector<std::filesystem::path> abandoned_files(const std::filesystem::path& folder) {
  // Another thread may have made a file, and not locked it yet.
  const std::string own_prefix = fmt::format("{}{}-", kNamePrefix, getpid());
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& path : entries_in(folder).value_or(std::vector<std::filesystem::path>())) {
    if (!is_temporary_name(path) || path.filename().string().starts_with(own_prefix)) continue;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file && flock(file.number(), LOCK_EX | LOCK_NB) == 0) found.push_back(path);
  }
  return found;
}

}  // namespace onnxsmith
