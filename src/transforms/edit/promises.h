#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// Gives inputs the ranges of the numbers that --assume-values promises. Throws usage errors.
void accept_promises(const Graph& graph, const std::map<std::string, std::vector<double>>& promised);

}  // namespace onnxsmith
