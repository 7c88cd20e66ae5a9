#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace onnxsmith::cli {

enum class Style { bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };

// The text as it is, unless the stream is a terminal that wants colour.
std::string styled(std::string_view text, Style style, std::FILE* stream = stdout);

void print(std::string_view text);

// To stderr. `subject` is the model's path, where there are several or the message is about the file.
void print_warning(std::string_view message, std::string_view subject = {});
void print_error(std::string_view message, std::string_view subject = {});

}  // namespace onnxsmith::cli
