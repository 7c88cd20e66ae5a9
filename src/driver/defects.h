#pragma once

#include "onnxsmith/report.h"
#include "rewrite/context.h"

namespace onnxsmith {

// What the repair phase mended in a model that has only been read, and what it could not.
std::vector<Finding> defects_of(const Context& repaired);

// For the message of an input error.
Finding beyond_repair(const std::string& problem);

}  // namespace onnxsmith
