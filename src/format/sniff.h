#pragma once

#include <string_view>

// Tells what a file is by its content.
namespace onnxsmith {

enum class Encoding { binary, text };

// Throws an input error, which says what the file is and what to do, for the things that are often taken for a model.
Encoding sniff_encoding(std::string_view bytes);

// Whether it opens with the header of ONNX text syntax, after any comments.
bool starts_as_onnx_text(std::string_view bytes);

}  // namespace onnxsmith
