#pragma once

#include <optional>
#include <vector>

#include "ir/node.h"

namespace onnxsmith {

// What a Slice does to one axis.
struct SlicedAxis {
  bool is_whole(const Dim& size) const { return step == 1 && first == 0 && length == size; }

  std::int64_t axis;
  Dim start;  // these two as written
  Dim end;
  std::int64_t step;  // 0 where it is unknown
  Dim first;          // the index of the first element taken
  Dim length;
};

// Nothing where the input's rank or the axes are unknown.
std::optional<std::vector<SlicedAxis>> sliced_axes(const Node& slice);

}  // namespace onnxsmith
