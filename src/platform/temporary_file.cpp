#include "platform/temporary_file.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "platform/file_calls.h"
#include "platform/folder.h"
#include "platform/system.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kBufferBytes = std::uint64_t{1} << 20;
// Below this, a copy through the buffer costs less than the system calls of a direct one.
constexpr std::uint64_t kDirectBytes = std::uint64_t{1} << 16;

constexpr std::string_view kNamePrefix = ".onnxsmith-";

std::string_view advice(const std::error_code& error) {
  if (is_out_of_space(error)) return "Free some space, or choose another place with -o.";
  if (error == std::errc::file_too_large)
    return "Raise the file size limit (ulimit -f), or choose another file system with -o.";
  if (error == std::errc::no_such_file_or_directory) return "Create the folder, or choose another with -o.";
  return is_held_by_another(error) ? "Close the program that has it open, or choose another name with -o."
                                   : "Choose another place with -o.";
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
    path_ = folder / fmt::format("{}{}-{}.tmp", kNamePrefix, native::process_id(), counter++);
    file_ = native::create_new(path_, is_private);
  } while (!file_ && native::last_error() == std::errc::file_exists);
  if (!file_) fail();
  removal_.emplace(path_.string());
}

TemporaryFile::~TemporaryFile() {
  if (removal_) native::remove_file(path_.string().c_str());
}

void TemporaryFile::reserve(std::uint64_t bytes) {
  if (bytes >= kBufferBytes) native::reserve(file_, bytes);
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
  std::uint64_t offset = range.offset;
  std::uint64_t left = range.size;
  if (const Descriptor source = left >= kDirectBytes ? range.file->reopen() : Descriptor()) {
    flush();
    // Whatever stops this, such as two different file systems, the plain copy below goes on or reports.
    while (left > 0) {
      const std::uint64_t copied = native::copy_some(source, offset, left, file_);
      if (copied == 0) break;
      offset += copied;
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
  lock_ = native::keep_in_use(file_, path_);
  if (!lock_ || !file_.close()) fail();
}

void TemporaryFile::sync() {
  if (!native::sync(lock_, path_)) fail();
}

void TemporaryFile::publish_as(const std::filesystem::path& path) {
  if (!native::rename_over(path_, path)) fail();
  keep();
  lock_.close();
}

void TemporaryFile::flush() {
  write_all(buffer_);
  buffer_.clear();
}

void TemporaryFile::write_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::optional<std::uint64_t> written = native::write_some(file_, bytes);
    if (!written && native::last_error() == std::errc::bad_address) {
      fail_input("an input file was cut short while in use\nRun again once nothing else is writing it.");
    }
    if (!written) fail();
    bytes.remove_prefix(*written);
  }
}

void TemporaryFile::fail() const {
  const std::error_code error = native::last_error();
  const std::string cause = error.message();
  if (destination_.empty()) {
    fail_output(
        "cannot write a temporary file in {}: {}\nNo existing file was harmed. Set {} to a folder with room for the "
        "model.",
        quote(folder_of(path_).string()), cause, kScratchVariable);
  }
  fail_output("cannot write {}: {}\nNo existing file was harmed. {}", quote(destination_.string()), cause,
              advice(error));
}

bool is_temporary_name(const std::filesystem::path& path) { return path.filename().string().starts_with(kNamePrefix); }

std::vector<std::filesystem::path> abandoned_files(const std::filesystem::path& folder) {
  // Another thread may have made a file, and not locked it yet.
  const std::string own_prefix = fmt::format("{}{}-", kNamePrefix, native::process_id());
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& path : entries_in(folder).value_or(std::vector<std::filesystem::path>())) {
    if (!is_temporary_name(path) || path.filename().string().starts_with(own_prefix)) continue;
    if (!native::is_in_use(path)) found.push_back(path);
  }
  return found;
}

}  // namespace onnxsmith
