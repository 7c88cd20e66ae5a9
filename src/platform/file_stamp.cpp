#include "platform/file_stamp.h"

#include <sys/stat.h>

namespace onnxsmith {

FileStamp FileStamp::of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace onnxsmith
