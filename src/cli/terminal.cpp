#include "cli/terminal.h"

#include <fmt/format.h>

#include "base/text.h"
#include "platform/console.h"

namespace onnxsmith::cli {
namespace {

// Messages are made printable where they are built; this is the net under them.
void print_diagnostic(const std::string& label, std::string_view message, std::string_view subject) {
  std::string text = label + (subject.empty() ? " " : " " + printable(subject) + ": ");
  for (const std::string_view line : split(message, '\n')) text += printable(line) + "\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

std::string styled(std::string_view text, Style style, std::FILE* stream) {
  return wants_colour(stream) ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text) : std::string(text);
}

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void print_warning(std::string_view message, std::string_view subject) {
  print_diagnostic(styled("warning:", Style::yellow, stderr), message, subject);
}

void print_error(std::string_view message, std::string_view subject) {
  print_diagnostic(styled("error:", Style::red, stderr), message, subject);
}

}  // namespace onnxsmith::cli
