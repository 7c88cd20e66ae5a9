#pragma once

#include <vector>

#include "rewrite/rewriter.h"

namespace onnxsmith {

// Rules that turn a formula into the operator that it spells out, one family a file.
std::vector<Rule> activation_rules();
std::vector<Rule> normalization_rules();

}  // namespace onnxsmith
