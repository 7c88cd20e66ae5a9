#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace onnxsmith {

// Every local rewrite. Where two match one node, the earlier wins.
const std::vector<Rule>& simplification_rules();

// The families, one a file.
std::vector<Rule> no_op_rules();

}  // namespace onnxsmith
