#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <filesystem>

#include "platform/descriptor.h"

namespace onnxsmith {

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// Some calls fail with a null handle, and others with -1.
inline Descriptor owned(HANDLE handle) {
  return handle != nullptr ? Descriptor(reinterpret_cast<std::intptr_t>(handle)) : Descriptor();
}

// A file or a folder, through any links, and in no other program's way.
inline Descriptor open_existing(const std::filesystem::path& path, DWORD access, DWORD flags = 0) {
  return owned(CreateFileW(path.c_str(), access, kShareAll, nullptr, OPEN_EXISTING, flags | FILE_FLAG_BACKUP_SEMANTICS,
                           nullptr));
}

}  // namespace onnxsmith
