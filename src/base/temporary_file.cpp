#include "base/temporary_file.h"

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
#include "base/system.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kBufferBytes = std::uint64_t{1} << 20;
// Below this, a copy through the buffer costs less than the system calls of a direct one.
constexpr std::uint64_t kDirectBytes = std::uint64_t{1} << 16;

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

TemporaryFile::TemporaryFile(std::filesystem::path destination) : destination_(std::move(destination)) {
  static std::atomic<unsigned> counter = 0;
  const UninterruptedSection section;
  do {
    path_ = folder_of(destination_) / fmt::format(".onnxsmith-{}-{}.tmp", getpid(), counter++);
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  } while (!file_ && errno == EEXIST);
  if (!file_) fail();
  removal_.emplace(path_.string());

  // A private model stays private when it is replaced.
  struct stat old{};
  if (lstat(destination_.c_str(), &old) == 0 && S_ISREG(old.st_mode)) fchmod(file_.number(), old.st_mode & 0777);
}

TemporaryFile::~TemporaryFile() {
  if (removal_) unlink(path_.c_str());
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

void TemporaryFile::finish(bool durable) {
  flush();
  if ((durable && fdatasync(file_.number()) != 0) || !file_.close()) fail();
}

void TemporaryFile::publish() {
  if (rename(path_.c_str(), destination_.c_str()) != 0) fail();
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
  fail_output("cannot write {}: {}\nNo existing file was harmed. {}", quote(destination_.string()), cause,
              advice(error));
}

std::filesystem::path scratch_destination() {
  const char* folder = std::getenv("TMPDIR");
  return std::filesystem::path(folder != nullptr && *folder != '\0' ? folder : "/tmp") / "onnxsmith-scratch";
}

FolderLock::FolderLock(const std::filesystem::path& folder)
    : folder_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (folder_) flock(folder_.number(), LOCK_EX);
}

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace onnxsmith
