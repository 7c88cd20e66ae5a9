#include "platform/console.h"

#include <cstdlib>

namespace onnxsmith {

bool wants_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return is_terminal(stream) && (no_colour == nullptr || *no_colour == '\0');
}

}  // namespace onnxsmith
