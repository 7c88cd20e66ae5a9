#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

#include "platform/descriptor.h"
#include "platform/file_stamp.h"

// What each system does with files in its own way. After a failure, last_error() gives the cause.
namespace onnxsmith::native {

std::error_code last_error();
std::uint64_t process_id();

struct FileStatus {
  bool is_regular = false;
  std::uint64_t device = 0;
  FileStamp stamp;
};

// It never waits, as for the writer of a named pipe.
Descriptor open_for_reading(const std::filesystem::path& path);
std::optional<FileStatus> status_of(const Descriptor& file);
std::optional<FileStatus> status_of(const std::filesystem::path& path);

// Fails if the name is taken. The file counts as in use while it is open.
Descriptor create_new(const std::filesystem::path& path, bool is_private);
// Keeps a created file in use once it is closed, in a way that lets any program read it.
Descriptor keep_in_use(const Descriptor& created, const std::filesystem::path& path);
bool is_in_use(const std::filesystem::path& path);

void reserve(const Descriptor& file, std::uint64_t bytes);
// The count of bytes that were written, or nothing after a failure.
std::optional<std::uint64_t> write_some(const Descriptor& file, std::string_view bytes);
// Appends without a mapping, inside the kernel if it can, and returns how much. It is 0 wherever that cannot be done.
std::uint64_t copy_some(const Descriptor& source, std::uint64_t offset, std::uint64_t size, const Descriptor& target);
// Waits until the bytes would survive a power cut.
bool sync(const Descriptor& kept, const std::filesystem::path& path);

// In one step. On Windows it fails while any process has the file at `to` open or mapped.
bool rename_over(const std::filesystem::path& from, const std::filesystem::path& to);
// These two may be called from the handler of a signal. The file may be mapped.
void remove_file(const char* path);
bool remove_empty_folder(const char* path);

// Read-only, and null after a failure.
const char* map_file(const Descriptor& file, std::uint64_t size);
void unmap_file(std::string_view mapping);
// Hands the memory of a part back. It stays readable.
void release_pages(std::string_view part);

}  // namespace onnxsmith::native
