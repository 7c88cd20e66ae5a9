#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "platform/descriptor.h"

namespace onnxsmith {

// Whose a file is, and who may use it.
struct FileAccess {
  // Of the regular file that the path leads to, if there is one.
  static std::optional<FileAccess> of(const std::filesystem::path& path);

  // Sets as much as this process may. A group that cannot be kept gains nothing that others lack.
  void give_to(const Descriptor& file) const;

  std::uint32_t mode = 0;
  std::uint32_t owner = 0;
  std::uint32_t group = 0;
  std::string access_list;  // on Windows, in place of those
};

}  // namespace onnxsmith
