#include "platform/file_access.h"

#include "platform/file_calls.h"
#include "platform/windows/win32.h"

namespace onnxsmith {

std::optional<FileAccess> FileAccess::of(const std::filesystem::path& path) {
  const std::optional<native::FileStatus> status = native::status_of(path);
  if (!status || !status->is_regular) return std::nullopt;
  FileAccess access;
  DWORD size = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  access.access_list.resize(size);
  if (GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, access.access_list.data(), size, &size) == 0)
    access.access_list.clear();
  return access;
}

void FileAccess::give_to(const Descriptor& file) const {
  if (!access_list.empty())
    SetKernelObjectSecurity(file.handle(), DACL_SECURITY_INFORMATION, const_cast<char*>(access_list.data()));
}

}  // namespace onnxsmith
