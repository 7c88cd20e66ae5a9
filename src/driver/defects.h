#pragma once

#include "onnxsmith/report.h"
#include "driver/workpiece.h"

namespace onnxsmith {

// What the repair phase mended in a model that has only been read, and what it could not.
std::vector<Finding> defects_of(const Workpiece& work);

// For the message of an input error.
Finding beyond_repair(const std::string& problem);

}  // namespace onnxsmith
