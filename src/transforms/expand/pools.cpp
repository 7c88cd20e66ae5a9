// Pools with dilations or ceil_mode, as a Gather of the windows and a reduction, one axis after another.

#include <algorithm>
#include <cmath>

#include "ops/window.h"
#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// In ceil_mode, a last window that would start in the padding is left out.
Expr window_count(const Window& window, size_t axis, const Expr& size) {
  const std::int64_t stride = window.strides[axis];
  const Expr room = size + (window.pads[axis] + window.pads[axis + window.rank()] - window.extent(axis));
  if (!window.rounds_up) return room / stride + 1;
  const Expr last = (room + (stride - 1)) / stride;
  return last + cast(less(last * stride, size + window.pads[axis]), DType::int64);
}

Expr pooled_along(const Node& node, const Window& window, const Expr& x, std::int64_t axis, DType dtype) {
  const size_t spatial = axis - 2;
  const std::int64_t rank = std::ssize(window.kernel) + 2;
  const Expr size = dim_of(node.input(0), axis);
  Ints taps = all_axes(window.kernel[spatial]);
  for (std::int64_t& tap : taps) tap = tap * window.dilations[spatial] - window.pads[spatial];
  const Expr places =
      unsqueeze(count_up(window_count(window, spatial, size)) * window.strides[spatial], {1}) + int_list(taps);
  const Expr is_inside = both(less(-1, places), less(places, size));
  Ints later_axes = all_axes(rank - axis + 1);
  later_axes.erase(later_axes.begin(), later_axes.begin() + 2);
  const bool takes_largest = node.op == Op::MaxPool;
  const Expr windows = where(unsqueeze(is_inside, later_axes), gather(x, where(is_inside, places, 0), axis),
                             takes_largest ? -INFINITY : 0);
  const Expr result = reduce(takes_largest ? Op::ReduceMax : Op::ReduceSum, windows, {axis + 1}, false);
  if (node.op != Op::AveragePool) return result;
  const Expr counts =
      node.integer("count_include_pad", 0) != 0 ? less(places, size + window.pads[spatial + window.rank()]) : is_inside;
  return result / along(larger(reduce(Op::ReduceSum, cast(counts, dtype), {1}, false), 1), axis, rank);
}

Exprs expand_pool(const Node& node) {
  constexpr std::int64_t kLongestKernel = 1024;
  const std::optional<Window> window = window_of(node);
  const Value& input = node.input(0);
  if (!window || window->pads_to_same() || input.rank() != std::ssize(window->kernel) + 2 ||
      std::ranges::max(window->kernel) > kLongestKernel)
    return {};
  // The opsets before these leave the last window open.
  const std::int64_t opset = node.graph().opset();
  if ((opset < 22 && !has_settled_windows(node)) || (opset < 19 && may_average_overhang(node))) return {};
  if (!is_float(input.dtype()))
    return {cast(call(node.op, {cast(input, DType::float32)}, node.attributes), input.dtype())};
  if (!window->rounds_up && window->dilations == Ints(window->rank(), 1)) return {};
  const DType wide = wide_type_of(input);
  const auto power = static_cast<double>(node.integer("p", 2));
  Expr x = cast(input, wide);
  if (node.op == Op::LpPool) x = call(Op::Pow, {call(Op::Abs, {x}), power});
  for (std::int64_t axis = 2; axis < input.rank(); ++axis) x = pooled_along(node, *window, x, axis, wide);
  return {cast(node.op == Op::LpPool ? call(Op::Pow, {x, 1 / power}) : x, input.dtype())};
}

}  // namespace

Expansions pool_expansions() { return {{"AveragePool LpPool MaxPool", expand_pool, Fidelity::rounding}}; }

}  // namespace onnxsmith
