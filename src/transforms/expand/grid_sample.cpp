// A GridSample as a weighted sum of the elements around each point.

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// Each is [batch, points, taps], with a tap for each element that a point draws on.
struct Taps {
  Expr offsets;
  Expr weights;    // omitted for the nearest element
  Expr is_inside;  // omitted unless the border is zeros
};

// `place` is [batch, points, 1], and runs from -1 to 1 across the axis.
Taps taps_along(const Node& node, const Expr& place, const Expr& size, DType dtype) {
  const bool aligns_corners = node.integer("align_corners", 0) != 0;
  const Expr length = cast(size, dtype);
  const Expr x = aligns_corners ? (place + 1) / 2 * (length - 1) : ((place + 1) * length - 1) / 2;
  const std::string_view mode = node.text("mode", "linear");
  Taps taps;
  Expr index = call(Op::Round, {x});
  if (mode != "nearest") {
    const bool is_cubic = mode.ends_with("cubic");
    const Ints steps = is_cubic ? Ints{-1, 0, 1, 2} : Ints{0, 1};
    index = call(Op::Floor, {x}) + stored(Tensor::from_ints(dtype, {std::ssize(steps)}, steps));
    const Expr distance = call(Op::Abs, {x - index});
    taps.weights = is_cubic ? cubic_weight(distance, -0.75) : 1 - distance;
  }
  // A Cast is undefined beyond the integers.
  const Expr whole = cast(clamped(index, -0x1p62, 0x1p62), DType::int64);
  const std::string_view padding = node.text("padding_mode", "zeros");
  const Border reflection = aligns_corners ? Border::reflect : Border::mirror;
  taps.offsets = fold_into_axis(whole, size, padding == "reflection" ? reflection : Border::edge);
  if (padding == "zeros") taps.is_inside = equal(taps.offsets, whole);
  return taps;
}

// Every tap of one with every tap of the other.
Expr paired(Op op, const Expr& a, const Expr& b, std::int64_t count) {
  return a.is_omitted() ? a : reshape(call(op, {unsqueeze(a, {3}), unsqueeze(b, {2})}), {0, 0, count});
}

Exprs expand_grid_sample(const Node& node) {
  const Value& image = node.input(0);
  const Value& grid = node.input(1);
  const std::int64_t rank = image.rank().value_or(0);
  if (rank < 3 || rank > 5 || grid.rank() != rank || !is_float(image.dtype())) return {};
  const std::string_view mode = node.text("mode", "linear");
  const std::int64_t width = mode == "nearest" ? 1 : mode.ends_with("cubic") ? 4 : 2;
  const DType wide = wide_type_of(grid);
  const Expr batch = dim_of(image, 0);
  const Expr channels = dim_of(image, 1);
  Exprs result_shape = dims_of(grid, 1, rank - 1);
  const Expr point_count = product_of(result_shape);
  const Expr points = reshape_exactly(cast(grid, wide), {batch, point_count, rank - 2});
  Taps all;
  std::int64_t count = 1;
  for (std::int64_t axis = 2; axis < rank; ++axis) {
    // The grid lists the last axis first.
    const Expr size = dim_of(image, axis);
    const Taps taps = taps_along(node, slice(points, 2, rank - 1 - axis, rank - axis), size, wide);
    count *= width;
    all = axis == 2 ? taps
                    : Taps{paired(Op::Add, all.offsets * size, taps.offsets, count),
                           paired(Op::Mul, all.weights, taps.weights, count),
                           paired(Op::And, all.is_inside, taps.is_inside, count)};
  }
  const Expr pixel_count = product_of(dims_of(image, 2, rank));
  const Expr pixels =
      transpose(reshape_exactly(cast(image, wide_type_of(image)), {batch, channels, pixel_count}), {0, 2, 1});
  const Expr rows = all.offsets + along(count_up(batch) * pixel_count, 0, 3);
  Expr values = gather(reshape_exactly(pixels, {batch * pixel_count, channels}), rows);
  if (!all.is_inside.is_omitted()) values = where(unsqueeze(all.is_inside, {3}), values, 0);
  const Expr sums =
      width == 1 ? squeeze(values, {2})
                 : reduce(Op::ReduceSum, values * unsqueeze(cast(all.weights, wide_type_of(image)), {3}), {2}, false);
  result_shape.insert(result_shape.begin(), {batch, channels});
  return {cast(reshape_exactly(transpose(sums, {0, 2, 1}), result_shape), image.dtype())};
}

}  // namespace

Expansions grid_sample_expansions() {
  return {{"GridSample com.microsoft.GridSample", expand_grid_sample, Fidelity::rounding}};
}

}  // namespace onnxsmith
