#pragma once

#include <string>

#include "onnxsmith/compare.h"

namespace onnxsmith::cli {

std::string comparison_text(const CompareReport& report, bool verbose);

}  // namespace onnxsmith::cli
