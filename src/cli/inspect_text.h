#pragma once

#include <span>

#include "cli/outcome.h"

namespace onnxsmith::cli {

std::string inspection_text(const InspectReport& report, bool verbose);
std::string inspection_table(std::span<const InspectOutcome> outcomes);

}  // namespace onnxsmith::cli
