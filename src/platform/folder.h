#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "platform/descriptor.h"

namespace onnxsmith {

// The folder that holds `path`; "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

// Use this for std::filesystem::absolute, which in MinGW turns a network path into a local one.
std::filesystem::path absolute_path(const std::filesystem::path& path);
// The part after the folder, of a path that was found by listing that.
std::filesystem::path path_within(const std::filesystem::path& folder, const std::filesystem::path& path);
// What the system takes a path to mean, where it has spellings that std::filesystem misreads. Throws a usage error.
std::filesystem::path typed_path(const std::string& text);

// Absolute, with every link resolved. It must exist.
std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& error);
// What a link holds. Nothing for any other entry.
std::optional<std::filesystem::path> link_target(const std::filesystem::path& entry);
// The files that a pattern with * or ? in its last part names, on a system whose shell leaves that to the program.
// Otherwise, or if there are none, the path itself.
std::vector<std::filesystem::path> with_wildcards_expanded(const std::filesystem::path& path);

// Two paths with the same result name one entry of one folder. The entry need not exist, and may be a link.
std::filesystem::path entry_of(const std::filesystem::path& path);
// Equal for the entries that would be one if they were made, as on Windows those that differ only in case.
std::filesystem::path name_key(const std::filesystem::path& entry);

// The entry that a path names, and each one that its links lead through. Replacing any changes what the path holds.
std::vector<std::filesystem::path> entries_along(const std::filesystem::path& path);

// Sorted. Nothing if the folder cannot be listed.
std::optional<std::vector<std::filesystem::path>> entries_in(const std::filesystem::path& folder);

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

// Waits until the folder's names would survive a power cut, where the file system can promise that.
void sync_folder(const std::filesystem::path& folder);

// Keeps other processes from publishing into a folder meanwhile, where the file system has locks.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);

 private:
  Descriptor folder_;
};

}  // namespace onnxsmith
