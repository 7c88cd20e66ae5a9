#include "platform/console.h"

#include <fcntl.h>
#include <io.h>

#include "platform/windows/win32.h"

namespace onnxsmith {
namespace {

HANDLE handle_of(std::FILE* stream) { return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))); }

std::optional<DWORD> console_mode_of(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) != 0 ? std::optional(mode) : std::nullopt;
}

}  // namespace

void prepare_standard_streams() {
  for (std::FILE* stream : {stdin, stdout, stderr}) {
    if (!console_mode_of(stream)) _setmode(_fileno(stream), _O_BINARY);
  }
}

bool is_terminal(std::FILE* stream) {
  const std::optional<DWORD> mode = console_mode_of(stream);
  return mode && SetConsoleMode(handle_of(stream), *mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::optional<char> read_byte_from_stdin() {
  char byte = 0;
  DWORD count = 0;
  const bool has_read = ReadFile(GetStdHandle(STD_INPUT_HANDLE), &byte, 1, &count, nullptr) != 0 && count > 0;
  return has_read ? std::optional(byte) : std::nullopt;
}

}  // namespace onnxsmith
