#pragma once

#include <span>

#include "ir/model.h"
#include "verify/comparison.h"

namespace onnxsmith {

// Judges each channel of one output on its own scale, so that boxes do not excuse the scores beside them, nor a mask
// the logits. A channel is what lies at one index of a static axis.
class Channels {
 public:
  // `seen` is what the original gave on some samples. It tells the scale of channels that have few elements in each.
  Channels(const Value& output, std::vector<const RuntimeValue*> seen, bool is_half);

  // The worst channel, if its error may be over the tolerance. `disturbed` is what the original gives under noise of
  // the size of rounding, or null: a channel may move a few times as much as that.
  Difference compare(const RuntimeValue& expected, const RuntimeValue& actual, double tolerance,
                     const RuntimeValue* disturbed);

 private:
  struct Extent {
    double largest = 0;
    double lowest = INFINITY;
    std::uint64_t count = 0;
  };
  struct Survey {
    double largest = 0;                     // but for masks
    double mask = -INFINITY;                // elements up to this are masks
    std::vector<std::vector<Extent>> axes;  // empty for one without channels
  };

  Survey survey(const Tensor& tensor, bool has_axes) const;
  bool has_channels(size_t axis, const Ints& shape) const;
  std::vector<double> scales_along(size_t axis, const Survey& own);

  const Value& output_;
  std::vector<const RuntimeValue*> seen_;
  bool is_half_;
  std::optional<std::vector<Survey>> surveys_;
};

}  // namespace onnxsmith
