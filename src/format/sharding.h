#pragma once

#include <string>
#include <string_view>

#include "ir/node.h"

namespace onnxsmith {

// A sharding specification names one of its node's inputs or outputs, and rewrites may put another value there. So in
// memory it gives the position instead.

// For a node that was just read from this message.
void note_sharding(std::string_view message, Node& node);

// The node's `extra` as it is written.
std::string with_sharded_names(const Node& node);

}  // namespace onnxsmith
