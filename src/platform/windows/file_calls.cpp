#include "platform/file_calls.h"

#include <algorithm>

#include "platform/windows/win32.h"

namespace onnxsmith::native {
namespace {

std::uint64_t joined(DWORD high, DWORD low) { return std::uint64_t{high} << 32 | low; }

}  // namespace

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

std::uint64_t process_id() { return GetCurrentProcessId(); }

Descriptor open_for_reading(const std::filesystem::path& path) { return open_existing(path, GENERIC_READ); }

std::optional<FileStatus> status_of(const Descriptor& file) {
  if (!file) return std::nullopt;
  if (GetFileType(file.handle()) != FILE_TYPE_DISK) return FileStatus();
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileInformationByHandle(file.handle(), &facts) == 0) return std::nullopt;
  constexpr std::int64_t kTicksASecond = 10'000'000;
  const auto ticks =
      static_cast<std::int64_t>(joined(facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime));
  return FileStatus{(facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0,
                    facts.dwVolumeSerialNumber,
                    {joined(facts.nFileIndexHigh, facts.nFileIndexLow),
                     static_cast<std::int64_t>(joined(facts.nFileSizeHigh, facts.nFileSizeLow)), ticks / kTicksASecond,
                     ticks % kTicksASecond * 100}};
}

std::optional<FileStatus> status_of(const std::filesystem::path& path) {
  return status_of(open_existing(path, FILE_READ_ATTRIBUTES));
}

// The folder for temporary files is the user's own, so a file there is private as it is.
Descriptor create_new(const std::filesystem::path& path, bool /*is_private*/) {
  const auto create = [&](DWORD access) {
    return owned(CreateFileW(path.c_str(), access, kShareAll, nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr));
  };
  Descriptor file = create(GENERIC_WRITE | WRITE_DAC);
  // A network share may let its users write, and not set permissions.
  return file || GetLastError() != ERROR_ACCESS_DENIED ? std::move(file) : create(GENERIC_WRITE);
}

// A handle that can write would keep out the programs that share only reading.
Descriptor keep_in_use(const Descriptor& /*created*/, const std::filesystem::path& path) {
  return open_for_reading(path);
}

bool is_in_use(const std::filesystem::path& path) {
  return !owned(CreateFileW(path.c_str(), GENERIC_READ, 0, nullptr, OPEN_EXISTING, 0, nullptr));
}

void reserve(const Descriptor& file, std::uint64_t bytes) {
  FILE_ALLOCATION_INFO room{};
  room.AllocationSize.QuadPart = static_cast<LONGLONG>(bytes);
  SetFileInformationByHandle(file.handle(), FileAllocationInfo, &room, sizeof room);
}

std::optional<std::uint64_t> write_some(const Descriptor& file, std::string_view bytes) {
  // Network drives refuse much more at once.
  constexpr size_t kMostAtOnce = 16 << 20;
  DWORD written = 0;
  if (WriteFile(file.handle(), bytes.data(), std::min(bytes.size(), kMostAtOnce), &written, nullptr) == 0)
    return std::nullopt;
  return written;
}

// Through a buffer, which costs less than faulting the pages of a mapping in.
std::uint64_t copy_some(const Descriptor& source, std::uint64_t offset, std::uint64_t size, const Descriptor& target) {
  std::string buffer(std::min<std::uint64_t>(size, 1 << 20), '\0');
  std::uint64_t copied = 0;
  while (copied < size) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset + copied);
    place.OffsetHigh = static_cast<DWORD>((offset + copied) >> 32);
    DWORD count = 0;
    if (ReadFile(source.handle(), buffer.data(), std::min(size - copied, buffer.size()), &count, &place) == 0) break;
    const std::uint64_t written = write_some(target, {buffer.data(), count}).value_or(0);
    if (written == 0) break;
    copied += written;
  }
  return copied;
}

bool sync(const Descriptor& /*kept*/, const std::filesystem::path& path) {
  const Descriptor file = open_existing(path, GENERIC_WRITE);
  return file && FlushFileBuffers(file.handle()) != 0;
}

bool rename_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  // A virus scanner or an indexer holds a file for a moment.
  constexpr int kMostTries = 40;
  for (int tries = 1; MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) == 0;
       ++tries) {
    if (GetLastError() != ERROR_ACCESS_DENIED && GetLastError() != ERROR_SHARING_VIOLATION) return false;
    if (tries == kMostTries) {
      // Both causes come as a denial of access.
      const DWORD attributes = GetFileAttributesW(to.c_str());
      const bool is_read_only = attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0;
      SetLastError(is_read_only ? ERROR_FILE_READ_ONLY : ERROR_SHARING_VIOLATION);
      return false;
    }
    Sleep(50);
  }
  return true;
}

// DeleteFile refuses a file that is mapped.
void remove_file(const char* path) {
  if (const auto status = status_of(std::filesystem::path(path)); status && status->is_regular)
    open_existing(path, DELETE, FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT);
}

bool remove_empty_folder(const char* path) { return RemoveDirectoryW(std::filesystem::path(path).c_str()) != 0; }

const char* map_file(const Descriptor& file, std::uint64_t size) {
  const Descriptor section = owned(CreateFileMappingW(file.handle(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  return section ? static_cast<const char*>(MapViewOfFile(section.handle(), FILE_MAP_READ, 0, 0, size)) : nullptr;
}

void unmap_file(std::string_view mapping) { UnmapViewOfFile(mapping.data()); }

// For pages that are not locked, this takes them out of the working set.
void release_pages(std::string_view part) { VirtualUnlock(const_cast<char*>(part.data()), part.size()); }

}  // namespace onnxsmith::native
