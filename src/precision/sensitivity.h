#pragma once

#include <functional>
#include <vector>

namespace onnxsmith {

// The error of the model with those of its narrowable nodes kept in float32 whose flag is set.
using ErrorWith = std::function<double(const std::vector<bool>& kept)>;

// Chooses nodes to keep, as cheaply as it can, so that the error is within the tolerance. `costs` has an entry for
// each node, in the order in which they run. It calls `error_with` at most 49 times.
std::vector<bool> choose_sensitive_nodes(const std::vector<double>& costs, double tolerance,
                                         const ErrorWith& error_with);

}  // namespace onnxsmith
