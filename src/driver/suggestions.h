#pragma once

#include <string>
#include <vector>

#include "rewrite/journal.h"

namespace onnxsmith {

// The flags that would gain more on this model.
std::vector<std::string> suggestions_for(const Graph& graph, const Journal& journal);

}  // namespace onnxsmith
