#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// What a Resize or an Upsample does, alike at every opset.
struct Resizing {
  bool is_nearest() const { return mode == "nearest"; }
  // Whether every scale is known and passes the test.
  bool all_scales(bool (*test)(double)) const;

  std::string_view mode;
  std::string_view coordinates;
  std::string_view rounding;  // as for enlarging, before opset 11
  bool by_sizes = false;
  // One for each axis, and NaN where it is not known. Empty where the rank is not.
  std::vector<double> scales;
};

Resizing resizing_of(const Node& node);

// The axes that its scales or sizes are for.
std::optional<Ints> resized_axes(const Node& node);
// The input that holds its scales, at the opsets where one does.
size_t scales_slot(const Node& node);
// As the node lists them. Empty unless they are constant.
std::vector<double> given_scales(const Node& node);

// Whether each element along the axis comes out a whole number of times, in order.
bool replicates(const Resizing& resizing, size_t axis, const Dim& length);

// Whether the Resize of opset 10, which could only enlarge with asymmetric coordinates, gives the same.
bool has_form_before_11(const Node& node);

// These two are for tf_half_pixel_for_nn, along an axis of `length` elements that become `resized`.
// Whether half_pixel, with the matching rounding, is proved to pick the same elements. The two are equal in real
// arithmetic, but float32 can miss a tie by a hair, and ONNX Runtime 1.32 forgives that in some roundings only.
bool has_equal_half_pixel_form(const Resizing& resizing, size_t axis, const Dim& length, const Dim& resized);
// Whether float32 multiplies and divides any size below 2^20 by it without moving the result past a whole number.
bool is_plain_scale(double scale);

// The element that each of the result's comes from, as a runtime works it out. Nothing unless both sizes are known.
std::optional<Ints> picked_elements(const Resizing& resizing, size_t axis, const Dim& length, const Dim& resized);

}  // namespace onnxsmith
