#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace onnxsmith {

// The error of the model with those of its narrowable nodes kept in float32 whose flag is set.
using ErrorWith = std::function<double(const std::vector<bool>& kept)>;

// Chooses nodes to keep, as cheaply as it can, so that the error is within the tolerance. `costs` has an entry for
// each node, in the order in which they run. It calls `error_with` at most `most_calls` times, and 12 more to confirm
// its choice. Nothing if it finds none that takes at most `most_share` of the costs and leaves a node.
std::optional<std::vector<bool>> choose_sensitive_nodes(const std::vector<double>& costs, double tolerance,
                                                        const ErrorWith& error_with, int most_calls,
                                                        double most_share = 1);

}  // namespace onnxsmith
