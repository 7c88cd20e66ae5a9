#pragma once

#include <optional>

#include "onnxsmith/report.h"
#include "rewrite/context.h"

namespace onnxsmith {

// What the repair phase mended in a model that has only been read, and what it could not.
std::vector<Finding> defects_of(const Context& repaired);

// Describes the first node whose form or types break its schema, if there is one. The model must be inferred.
std::optional<std::string> first_invalid_node(const Model& model);

// For the message of an input error.
Finding beyond_repair(const std::string& problem);

}  // namespace onnxsmith
