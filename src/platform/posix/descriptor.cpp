#include "platform/descriptor.h"

#include <unistd.h>

namespace onnxsmith {

bool Descriptor::close() noexcept { return number_ < 0 || ::close(static_cast<int>(std::exchange(number_, -1))) == 0; }

}  // namespace onnxsmith
