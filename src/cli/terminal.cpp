#include "cli/terminal.h"

#include <fmt/format.h>

#include "base/text.h"
#include "platform/console.h"

namespace onnxsmith::cli {
namespace {

// Unlike fwrite, fmt gives a Windows console UTF-16, whatever its code page is.
void write(std::FILE* stream, std::string_view text) try {
  fmt::print(stream, "{}", text);
  std::fflush(stream);
} catch (const std::system_error&) {
  // The stream keeps the error, and the program asks for it as it ends.
  return;
}

// Messages are made printable where they are built; this is the net under them.
void print_diagnostic(const std::string& label, std::string_view message, std::string_view subject) {
  std::string text = label + (subject.empty() ? " " : " " + printable(subject) + ": ");
  for (const std::string_view line : split(message, '\n')) text += printable(line) + "\n";
  write(stderr, text);
}

}  // namespace

std::string styled(std::string_view text, Style style, std::FILE* stream) {
  return wants_colour(stream) ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text) : std::string(text);
}

void print(std::string_view text) { write(stdout, text); }

void print_warning(std::string_view message, std::string_view subject) {
  print_diagnostic(styled("warning:", Style::yellow, stderr), message, subject);
}

void print_error(std::string_view message, std::string_view subject) {
  print_diagnostic(styled("error:", Style::red, stderr), message, subject);
}

}  // namespace onnxsmith::cli
