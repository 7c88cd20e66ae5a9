#pragma once

#include <functional>
#include <set>

#include "precision/kept_nodes.h"

namespace onnxsmith {

// Whether it is a float32 tensor, or holds some. It may be null.
bool is_float32(const Value* value);

// The nodes that share a float32 value with this one, of those that pass the test, and so on from them. It adds to
// `seen`, and leaves out those that were there.
std::vector<const Node*> connected_to(const Node& start, std::set<std::uint32_t>& seen,
                                      const std::function<bool(const Node&)>& belongs);

// Keeps the nodes whose narrowing would add more in Casts than it gains. `float_nodes` are in the order in which they
// run. Without `weighs_casts`, only those that compute nothing are kept.
void keep_gainless_nodes(const std::vector<const Node*>& float_nodes, bool converts_io, bool weighs_casts,
                         KeptNodes& kept);

}  // namespace onnxsmith
