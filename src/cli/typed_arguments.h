#pragma once

#include <string>
#include <vector>

namespace onnxsmith {

// Spells out the forms that the parser of flags would misread. Throws a usage error for those that are unclear.
std::vector<std::string> as_meant(const std::vector<std::string>& arguments);

}  // namespace onnxsmith
