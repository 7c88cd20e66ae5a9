// The standard library of MinGW knows nothing of links, of network paths, or of names that differ only in case.

#include "platform/folder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "platform/file_calls.h"
#include "platform/windows/win32.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

// As the folder spells them.
std::vector<fs::path> names_matching(const fs::path& pattern) {
  std::vector<fs::path> names;
  WIN32_FIND_DATAW found{};
  const HANDLE search = FindFirstFileW(pattern.c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return names;
  do {
    names.emplace_back(found.cFileName);
  } while (FindNextFileW(search, &found) != 0);
  FindClose(search);
  return names;
}

bool has_wildcard(const fs::path& path) { return path.filename().native().find_first_of(L"*?") != std::wstring::npos; }

fs::path without_verbatim_prefix(const std::wstring& name) {
  if (name.starts_with(LR"(\\?\UNC\)")) return LR"(\\)" + name.substr(8);
  return name.starts_with(LR"(\\?\)") ? name.substr(4) : name;
}

}  // namespace

fs::path absolute_path(const fs::path& path) {
  std::wstring name(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  name.resize(GetFullPathNameW(path.c_str(), name.size(), name.data(), nullptr));
  return name.empty() ? path : fs::path(name);
}

fs::path typed_path(const std::string& text) {
  if (text.find('"') != std::string::npos) {
    fail_usage(
        "the path {} holds a quotation mark\nA backslash before a closing one makes it part of the path. Write / in "
        "its place.",
        quote(text));
  }
  const fs::path path = text;
  // Z:model.onnx lies in the current folder of that drive.
  if (path.has_root_name() && !path.has_root_directory()) return absolute_path(path);
  // Windows drops a dot or a space at the end of a name.
  const bool has_tail =
      (text.ends_with('.') || text.ends_with(' ')) && path.filename() != "." && path.filename() != "..";
  return has_tail ? fs::path(path).replace_filename(absolute_path(path).filename()) : path;
}

fs::path real_path(const fs::path& path, std::error_code& error) {
  const Descriptor file = open_existing(path, FILE_READ_ATTRIBUTES);
  error = file ? std::error_code() : native::last_error();
  if (!file) return {};
  std::wstring name(GetFinalPathNameByHandleW(file.handle(), nullptr, 0, 0), L'\0');
  name.resize(GetFinalPathNameByHandleW(file.handle(), name.data(), name.size(), 0));
  // Some RAM disks cannot tell.
  return name.empty() ? absolute_path(path) : without_verbatim_prefix(name);
}

std::optional<fs::path> link_target(const fs::path& entry) {
  std::error_code error;
  const fs::path target = real_path(entry, error);
  return error || target == entry ? std::nullopt : std::optional(target);
}

std::vector<fs::path> with_wildcards_expanded(const fs::path& path) {
  std::vector<fs::path> paths = has_wildcard(path) ? names_matching(path) : std::vector<fs::path>();
  // A shell leaves these out too.
  std::erase_if(paths, [](const fs::path& name) { return name.native().starts_with(L'.'); });
  for (fs::path& name : paths) name = path.parent_path() / name;
  std::ranges::sort(paths);
  return paths.empty() ? std::vector{path} : paths;
}

fs::path entry_of(const fs::path& path) {
  std::error_code error;
  fs::path folder = real_path(folder_of(path), error);
  if (error) folder = absolute_path(folder_of(path));
  const fs::path name = path.filename();
  const bool is_plain = !has_wildcard(name) && !name.empty() && name != "." && name != "..";
  const std::vector<fs::path> spelled = is_plain ? names_matching(folder / name) : std::vector<fs::path>();
  return folder / (spelled.size() == 1 ? spelled.front() : name);
}

fs::path name_key(const fs::path& entry) {
  std::wstring name = entry.native();
  CharUpperBuffW(name.data(), name.size());
  return name;
}

// Each rename is written through.
void sync_folder(const fs::path& /*folder*/) {}

// A named object exists for as long as a process holds it, however that ends.
FolderLock::FolderLock(const fs::path& folder) {
  const std::optional<native::FileStatus> status = native::status_of(folder);
  if (!status) return;
  const std::wstring name =
      L"Local\\onnxsmith-" + std::to_wstring(status->device) + L"-" + std::to_wstring(status->stamp.inode);
  while (true) {
    SetLastError(0);
    Descriptor lock = owned(CreateEventW(nullptr, FALSE, FALSE, name.c_str()));
    if (GetLastError() != ERROR_ALREADY_EXISTS) {
      folder_ = std::move(lock);
      return;
    }
    lock.close();
    Sleep(10);
  }
}

}  // namespace onnxsmith
