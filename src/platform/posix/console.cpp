#include "platform/console.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace onnxsmith {

void prepare_standard_streams() {}

bool is_terminal(std::FILE* stream) {
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::optional<char> read_byte_from_stdin() {
  char byte = 0;
  ssize_t count = 0;
  do {
    count = read(STDIN_FILENO, &byte, 1);
  } while (count < 0 && errno == EINTR);
  return count > 0 ? std::optional(byte) : std::nullopt;
}

}  // namespace onnxsmith
