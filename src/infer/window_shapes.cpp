// Shapes of convolutions, pools and Resize.

#include <cmath>

#include "infer/shape_rules.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/window.h"

namespace onnxsmith {
namespace {

Dim slid_size(const Dim& size, const Window& window, size_t axis) {
  const std::int64_t stride = window.strides[axis];
  const std::int64_t end_pad = window.pads[axis + window.rank()];
  if (window.pads_to_same()) return window.dilations[axis] == 1 && !window.rounds_up ? ceil_div(size, stride) : Dim();
  const Dim room = size + window.pads[axis] + end_pad - window.extent(axis);
  if (provably_less(room, 0)) return {};
  if (!window.rounds_up) return floor_div(room, stride) + 1;
  // Runtimes and opsets disagree on a last window that would start in the padding.
  const Dim last_start = ceil_div(room, stride) * stride;
  return provably_less(last_start, size + window.pads[axis]) ? ceil_div(room, stride) + 1 : Dim();
}

Dim spread_size(const Node& node, const Dim& size, const Window& window, size_t axis) {
  const Ints* given = node.integers("output_shape");
  const Ints* extra = node.integers("output_padding");
  if (given != nullptr) return given->size() == window.rank() ? Dim((*given)[axis]) : Dim();
  if (window.pads_to_same() || (extra != nullptr && extra->size() != window.rank())) return {};
  return (size - 1) * window.strides[axis] + (extra != nullptr ? (*extra)[axis] : 0) + window.extent(axis) -
         window.pads[axis] - window.pads[axis + window.rank()];
}

std::optional<Shape> sliding_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const std::optional<Window> window = window_of(node);
  const Shape* known = node.input(0).shape();
  if (known == nullptr && !window) return std::nullopt;
  Shape shape = known != nullptr ? *known : Shape(window->rank() + 2);
  if (shape.size() < 3 || (window && shape.size() != window->rank() + 2)) {
    facts.contradict("its window does not fit the rank of its input");
    return std::nullopt;
  }
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    Dim& size = shape[axis];
    size = !window                        ? Dim()
           : node.op == Op::ConvTranspose ? spread_size(node, size, *window, axis - 2)
                                          : slid_size(size, *window, axis - 2);
    if (node.op == Op::Conv) facts.require_positive(size);
  }
  if (node.optional_input(1) == nullptr) return shape;

  const Shape weight = node.input(1).rank() == std::ssize(shape) ? *node.input(1).shape() : Shape(2);
  const Dim groups = node.integer("group", 1);
  facts.require_equal(shape[1], node.op == Op::ConvTranspose ? weight[0] : weight[1] * groups);
  shape[1] = node.op == Op::ConvTranspose ? weight[1] * groups : weight[0];
  return shape;
}

Dim scaled_size(const Dim& size, double scale) {
  if (!(scale > 0 && scale < 1e6)) return {};
  if (const auto count = size.constant()) {
    // The runtime multiplies in float32, and libonnx in double.
    const double exact = std::floor(static_cast<double>(*count) * scale);
    return exact < 1e15 && exact == std::floor(static_cast<float>(*count) * static_cast<float>(scale))
               ? Dim(std::llround(exact))
               : Dim();
  }
  constexpr std::int64_t kFinest = 64;
  return is_plain_scale(scale) ? floor_div(size * std::llround(scale * kFinest), kFinest) : Dim();
}

std::optional<Shape> resize_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  std::optional<Shape> shape = node.input(0).type.shape;
  if (!shape) return std::nullopt;
  const std::optional<Ints> axes = resized_axes(node);
  if (!axes) return Shape(shape->size());

  const std::vector<double> scales = given_scales(node);
  const std::optional<Shape> sizes = dims_in(node.optional_input(3));
  const bool by_sizes =
      sizes && sizes->size() == axes->size() && node.text("keep_aspect_ratio_policy", "stretch") == "stretch";
  const bool by_scales =
      scales.size() == axes->size() && node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = (*shape)[(*axes)[i]];
    size = by_sizes ? (*sizes)[i] : by_scales ? scaled_size(size, scales[i]) : Dim();
  }
  return shape;
}

}  // namespace

std::vector<ShapeRuleEntry> window_shape_rules() {
  return {
      {{Op::Conv, Op::ConvInteger, Op::ConvTranspose, Op::MaxPool, Op::AveragePool, Op::LpPool}, sliding_shape},
      {{Op::Resize, Op::Upsample}, resize_shape},
  };
}

}  // namespace onnxsmith
