#pragma once

#include <vector>

#include "rewrite/rewriter.h"

namespace onnxsmith {

// The local rules of --minimize memory.
std::vector<Rule> memory_rules();

}  // namespace onnxsmith
