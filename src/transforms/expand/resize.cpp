// A Resize that an earlier opset cannot say.

#include "ops/resize.h"

#include <algorithm>

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// The scales or sizes for every axis.
Exprs expand_resize_axes(const Node& node) {
  const std::optional<std::int64_t> rank = node.input(0).rank();
  const std::optional<Ints> axes =
      node.integers("axes") != nullptr ? normal_axes(*node.integers("axes"), rank) : std::nullopt;
  if (!axes || axes->empty() || node.text("keep_aspect_ratio_policy", "stretch") != "stretch") return {};
  const std::int64_t count = std::ssize(*axes);
  // The entries for the other axes follow those that are given.
  const auto spread = [&](const Expr& given, const Expr& others) {
    Ints positions = all_axes(*rank);
    for (std::int64_t& position : positions) position += count;
    for (std::int64_t i = 0; i < count; ++i) positions[(*axes)[i]] = i;
    return gather(concat({given, others}, 0), int_list(positions));
  };
  const auto filled = [&](DType dtype, std::int64_t number) {
    return stored(Tensor::from_ints(dtype, {*rank}, Ints(*rank, number)));
  };
  Exprs operands{node.input(0), Expr(), Expr(), Expr()};
  if (node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    if (node.optional_input(1) == nullptr) return {};
    const Value& roi = node.input(1);
    operands[1] = concat({spread(slice(roi, 0, 0, count), filled(roi.dtype(), 0)),
                          spread(slice(roi, 0, count, 2 * count), filled(roi.dtype(), 1))},
                         0);
  }
  if (length_of(node.optional_input(3)) == count) {
    operands[3] = spread(node.input(3), call(Op::Shape, {node.input(0)}));
  } else if (length_of(node.optional_input(2)) == count) {
    operands[2] = spread(node.input(2), filled(DType::float32, 1));
  } else {
    return {};
  }
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& each) { return each.name == "axes"; });
  return {call(Op::Resize, operands, attributes)};
}

// Where each element of the result lies in the input, in float32 as runtimes have it.
Expr source_places(std::string_view mode, const Expr& size, const Expr& resized, const Expr& scale) {
  const Expr index = cast(count_up(resized), DType::float32);
  const Expr length = cast(size, DType::float32);
  const Expr new_length = cast(resized, DType::float32);
  if (mode == "asymmetric") return index / scale;
  if (mode == "align_corners") return index * (length - 1) / larger(new_length - 1, 1);
  const Expr centred = (index + 0.5) / scale - 0.5;
  if (mode == "pytorch_half_pixel") return where(less(1, new_length), centred, 0);
  if (mode == "half_pixel_symmetric") return length / 2 * (1 - new_length / (scale * length)) + centred;
  return mode == "half_pixel" ? centred : Expr();
}

// A weighted sum of the two or four nearest elements.
Expr interpolated(const Node& node, const Expr& x, std::int64_t axis, const Expr& places, DType dtype) {
  const bool is_cubic = node.text("mode", "") == "cubic";
  const Ints steps = is_cubic ? Ints{-1, 0, 1, 2} : Ints{0, 1};
  const Expr column = unsqueeze(places, {1});
  const Expr taps = call(Op::Floor, {column}) + stored(Tensor::from_ints(DType::float32, {std::ssize(steps)}, steps));
  const Expr distance = call(Op::Abs, {column - taps});
  const Expr whole = cast(taps, DType::int64);
  const Expr picks = fold_into_axis(whole, dim_of(x, axis), Border::edge);
  Expr weights = is_cubic ? cubic_weight(distance, node.real("cubic_coeff_a", -0.75F)) : 1 - distance;
  if (node.integer("exclude_outside", 0) != 0) {
    const Expr inside = where(equal(picks, whole), weights, 0);
    weights = inside / reduce(Op::ReduceSum, inside, {1}, true);
  }
  Ints later_axes = all_axes(*node.input(0).rank() - axis + 1);
  later_axes.erase(later_axes.begin(), later_axes.begin() + 2);
  return reduce(Op::ReduceSum, gather(x, picks, axis) * unsqueeze(cast(weights, dtype), later_axes), {axis + 1}, false);
}

// A nearest one is left alone: at a tie, which pixel a runtime picks depends on its own arithmetic.
Exprs expand_resize(const Node& node) {
  if (node.attribute("axes") != nullptr) return expand_resize_axes(node);
  const Value& input = node.input(0);
  const Resizing resizing = resizing_of(node);
  if (resizing.is_nearest() || resizing.scales.empty() || !is_float(input.dtype()) || scales_slot(node) != 2 ||
      node.integer("antialias", 0) != 0 || node.text("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      length_of(node.optional_input(resizing.by_sizes ? 3 : 2)) != input.rank())
    return {};
  const DType wide = wide_type_of(input);
  Expr x = cast(input, wide);
  const Expr lengths = call(Op::Shape, {input});
  const Expr scales =
      resizing.by_sizes ? cast(node.input(3), DType::float32) / cast(lengths, DType::float32) : node.input(2);
  const Expr new_lengths =
      resizing.by_sizes ? node.input(3) : cast(cast(lengths, DType::float32) * scales, DType::int64);
  // The runtime copies an input that keeps its shape, whatever the scales are.
  const Expr changes = less(0, reduce(Op::ReduceSum, cast(!equal(lengths, new_lengths), DType::int64), {0}, false));
  for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
    if (resizing.scales[axis] == 1) continue;
    const Expr resized = slice(new_lengths, 0, axis, axis + 1);
    const Expr places =
        source_places(resizing.coordinates, dim_of(input, axis), resized, slice(scales, 0, axis, axis + 1));
    if (places.is_omitted()) return {};
    x = interpolated(node, x, axis, where(changes, places, cast(count_up(resized), DType::float32)), wide);
  }
  return {cast(x, input.dtype())};
}

}  // namespace

Expr cubic_weight(const Expr& d, double a) {
  return where(less(1, d), ((d * a - 5 * a) * d + 8 * a) * d - 4 * a, (d * (a + 2) - (a + 3)) * d * d + 1);
}

Expansions resize_expansions() { return {{"Resize", expand_resize, Fidelity::rounding}}; }

}  // namespace onnxsmith
