#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/value.h"

namespace onnxsmith {

// What the graph does with an integer input, which tells what values it may hold.
struct InputRole {
  std::optional<std::int64_t> table_size;  // of the smallest table that it indexes
  std::vector<std::int64_t> compared_with;
};

InputRole role_of(const Value& input);

}  // namespace onnxsmith
