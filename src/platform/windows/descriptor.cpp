#include "platform/windows/win32.h"

namespace onnxsmith {

bool Descriptor::close() noexcept {
  const bool is_closed = number_ < 0 || CloseHandle(handle()) != 0;
  number_ = -1;
  return is_closed;
}

}  // namespace onnxsmith
