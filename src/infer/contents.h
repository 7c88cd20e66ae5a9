#pragma once

#include <memory>

#include "ir/node.h"

namespace onnxsmith {

// What a small output holds, as expressions over sizes; null if nothing is known. Its type must be inferred.
std::shared_ptr<const Contents> infer_contents(const Node& node, size_t output);

}  // namespace onnxsmith
