#include "platform/file_stamp.h"

#include "platform/file_calls.h"

namespace onnxsmith {

FileStamp FileStamp::of(const std::filesystem::path& path) {
  return native::status_of(path).value_or(native::FileStatus()).stamp;
}

}  // namespace onnxsmith
