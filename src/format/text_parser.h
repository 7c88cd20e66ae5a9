#pragma once

#include <string>
#include <string_view>

namespace onnxsmith {

// A model in ONNX text syntax, as a binary model. A syntax error is an input error with its line and column.
std::string text_to_binary(std::string_view text);
// Functions in that syntax, as those of a binary model whose graph does nothing.
std::string functions_to_binary(std::string_view text);

}  // namespace onnxsmith
