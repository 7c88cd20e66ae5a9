#pragma once

#include <string>
#include <vector>

#include "rewrite/context.h"

namespace onnxsmith {

// The flags that would gain more on this model.
std::vector<std::string> suggestions_for(const Context& result);

}  // namespace onnxsmith
