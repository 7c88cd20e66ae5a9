#pragma once

#include <optional>
#include <string_view>

#include "ir/node.h"

namespace onnxsmith {

// The sliding window of a Conv, a ConvTranspose or a pool, with defaults filled in.
struct Window {
  size_t rank() const { return kernel.size(); }
  // With the dilation.
  std::int64_t extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool pads_to_same() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;  // the beginnings, then the ends
  std::string_view auto_pad;
  bool rounds_up = false;
};

// Nothing where the kernel's shape is unknown or an attribute is invalid.
std::optional<Window> window_of(const Node& node);

// Whether an AveragePool may count a last window that reaches past its padding. ONNX Runtime divides the sum of such a
// window by another number from opset 19 on.
bool may_average_overhang(const Node& node);
// Of an inferred pool: whether all opsets agree on the number of its windows. In ceil_mode, opset 22 drops one that
// would start in the padding.
bool has_settled_windows(const Node& node);

}  // namespace onnxsmith
