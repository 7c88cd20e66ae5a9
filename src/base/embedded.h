#pragma once

#include <string_view>

namespace onnxsmith {

// The text of a data file that the build put into the program, by its name without the folder.
std::string_view embedded_text(std::string_view name);

}  // namespace onnxsmith
