// Operators whose axes, sizes or bounds are computed, where only constant ones are taken.

#include <algorithm>

#include "ir/limits.h"
#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// For each axis up to `rank`, whether the list names it.
Expr named_axes(const Value& axes, std::int64_t rank) {
  const Expr hits = equal(stored(Tensor::list(all_axes(rank)).reshaped({rank, 1})), from_front(axes, rank));
  return less(0, reduce(Op::ReduceSum, cast(hits, DType::int64), {1}, false));
}

Expr without_axes(const Expr& x, const Expr& is_dropped, std::int64_t kept_count) {
  const Expr kept = call(Op::Compress, {call(Op::Shape, {x}), !is_dropped}, {{"axis", 0}});
  // The Gather only tells inference the rank.
  return reshape_exactly(x, {gather(kept, int_list(all_axes(kept_count)))});
}

// The length of the node's list of axes, if they are computed and its input's rank is known.
std::optional<std::int64_t> computed_axis_count(const Node& node) {
  const Value* axes = node.optional_input(1);
  const bool is_computed = axes != nullptr && !ints_in(axes) && node.input(0).rank();
  return is_computed && length_of(axes) <= std::int64_t{kMaxRank} ? length_of(axes) : std::nullopt;
}

// Each axis is split into one that stays and one that is reduced, of which one has the size 1.
Exprs expand_computed_reduction(const Node& node) {
  // Without axes, the steps before and after the reducing still apply.
  if (node.integer("noop_with_empty_axes", 0) != 0 && listed_ints(node, "axes", 1, Ints()) == Ints())
    return {reduce(node.op, unsqueeze(node.input(0), {0}), {0}, false)};
  const std::optional<std::int64_t> count = computed_axis_count(node);
  const std::int64_t rank = node.input(0).rank().value_or(0);
  if (!count || *count > rank || 2 * rank > std::int64_t{kMaxRank}) return {};
  const Expr is_reduced = named_axes(node.input(1), rank);
  const Expr shape = call(Op::Shape, {node.input(0)});
  const Expr pairs =
      concat({unsqueeze(where(is_reduced, 1, shape), {1}), unsqueeze(where(is_reduced, shape, 1), {1})}, 1);
  Ints odd_axes = all_axes(rank);
  for (std::int64_t& axis : odd_axes) axis = 2 * axis + 1;
  const Expr result = reduce(node.op, reshape_exactly(node.input(0), {reshape(pairs, {2 * rank})}), odd_axes, false);
  return {node.integer("keepdims", 1) != 0 ? result : without_axes(result, is_reduced, rank - *count)};
}

// Of 8-bit integers before opset 12, and of bools before 20.
Exprs expand_extremum(const Node& node) {
  const DType dtype = node.input(0).dtype();
  if (bit_width(dtype) != 8) return expand_computed_reduction(node);
  Exprs operands = input_exprs(node);
  operands[0] = cast(operands[0], DType::float32);
  // An empty set gives an infinity, which stands for the type's own limit.
  const Expr result = call(node.op, operands, node.attributes);
  const int least = dtype == DType::int8 ? -128 : 0;
  return {dtype == DType::boolean ? less(0, result) : cast(clamped(result, least, least + 255), dtype)};
}

Exprs expand_computed_squeeze(const Node& node) {
  const std::optional<std::int64_t> count = computed_axis_count(node);
  const std::int64_t rank = node.input(0).rank().value_or(0);
  if (!count || *count > rank) return {};
  return {without_axes(node.input(0), named_axes(node.input(1), rank), rank - *count)};
}

Exprs expand_computed_unsqueeze(const Node& node) {
  const std::optional<std::int64_t> count = computed_axis_count(node);
  if (!count) return {};
  const std::int64_t rank = *node.input(0).rank() + *count;
  const Expr axes = int_list(all_axes(rank));
  const Expr is_earlier = less(from_front(node.input(1), rank), unsqueeze(axes, {1}));
  const Expr source = axes - reduce(Op::ReduceSum, cast(is_earlier, DType::int64), {1}, false);
  const Expr dims = gather(sizes({call(Op::Shape, {node.input(0)}), 1}), source);
  return {reshape_exactly(node.input(0), {where(named_axes(node.input(1), rank), 1, dims)})};
}

Exprs expand_reshape(const Node& node) {
  if (!needs_allowzero(node) || !length_of(&node.input(1))) return {};
  return {reshape_through_tile(node.input(0), node.input(1))};
}

Exprs expand_shape_range(const Node& node) {
  if (node.attributes.empty()) return {};
  return {slice(call(Op::Shape, {node.input(0)}), 0, node.integer("start", 0), node.integer("end", INT64_MAX))};
}

Exprs expand_split(const Node& node) {
  const std::optional<Shape> known = split_sizes(node);
  const std::int64_t count = std::ssize(node.outputs());
  const std::optional<std::int64_t> axis = node.integer("axis", 0) >= 0 ? node.integer("axis", 0) : axis_of(node, 0);
  const Value* given = node.optional_input(1);
  const bool is_even = given == nullptr && (node.attribute("num_outputs") == nullptr ||
                                            (known && provably_equal(known->front(), known->back())));
  if (!axis || is_even || (known && to_ints(*known))) return {};
  if (given == nullptr) {
    const Expr whole = dim_of(node.input(0), *axis);
    Exprs pieces(count, (whole + (count - 1)) / count);
    pieces.back() = whole - pieces.front() * (count - 1);
    return call_with_outputs(Op::Split, {node.input(0), sizes(pieces)}, {{"axis", *axis}}, count);
  }
  Exprs pieces;
  Expr start = int_list({0});
  for (std::int64_t i = 0; i < count; ++i) {
    const Expr end = start + slice(given, 0, i, i + 1);
    pieces.push_back(slice_between(node.input(0), *axis, start, end));
    start = end;
  }
  return pieces;
}

// The entries of an operator's lists, which are in the order of its axes, by axis.
class AxisLists {
 public:
  // Without `axes`, the lists are for the first `count` axes.
  AxisLists(const Value* axes, std::int64_t count, std::int64_t rank)
      : given_(axes),
        count_(count),
        rank_(rank),
        known_(normal_axes(axes != nullptr ? ints_in(axes) : all_axes(count), rank)) {}

  // Those that the lists may be about.
  Ints candidates() const { return known_.value_or(all_axes(rank_)); }

  // The list starts at `offset` in its value.
  Expr entry(const Expr& list, std::int64_t axis, const Expr& otherwise, std::int64_t offset = 0) const {
    const Expr wide = cast(list, DType::int64);
    if (known_) {
      const std::int64_t position = std::ranges::find(*known_, axis) - known_->begin();
      return position < count_ ? gather(wide, int_list({offset + position})) : otherwise;
    }
    const Expr hits = sizes({cast(equal(from_front(given_, rank_), axis), DType::int64), 1});
    const Expr position = call(Op::ArgMax, {cast(hits, DType::float32)});
    return gather(sizes({slice(wide, 0, offset, offset + count_), otherwise}), position);
  }

 private:
  const Value* given_;
  std::int64_t count_;
  std::int64_t rank_;
  std::optional<Ints> known_;
};

bool is_plain_slice(const Node& node) {
  const std::optional<Ints> steps = listed_ints(node, "", 4, Ints());
  return steps && *steps == Ints(steps->size(), 1) && listed_ints(node, "starts", 1) && listed_ints(node, "ends", 2) &&
         listed_ints(node, "axes", 3, Ints());
}

Exprs expand_slice(const Node& node) {
  const std::optional<std::int64_t> count = length_of(node.optional_input(1));
  const std::optional<std::int64_t> rank = node.input(0).rank();
  if (!count || !rank || *count > *rank || is_plain_slice(node)) return {};
  const AxisLists lists(node.optional_input(3), *count, *rank);
  Expr x = node.input(0);
  for (const std::int64_t axis : lists.candidates()) {
    const Expr size = dim_of(node.input(0), axis);
    const Expr given_step = node.optional_input(4) != nullptr ? lists.entry(node.input(4), axis, 1) : int_list({1});
    const Expr step = clamped(given_step, INT32_MIN, INT32_MAX);
    const Expr backwards = cast(less(step, 0), DType::int64);
    const Expr start = clamped(from_front(lists.entry(node.input(1), axis, 0), size), 0, size - backwards);
    const Expr end = clamped(from_front(lists.entry(node.input(2), axis, size), size), 0 - backwards, size - backwards);
    const Expr length = larger((end - start + step - 1 + backwards * 2) / step, 0);
    x = gather(x, start + count_up(length) * step, axis);
  }
  return {x};
}

// Along one axis. Negative amounts cut before the others pad.
Expr padded(const Expr& x, const Node& node, std::int64_t axis, const Expr& before, const Expr& after) {
  const std::string_view mode = node.text("mode", "constant");
  const Expr size = dim_of(x, axis);
  const Expr kept = size + smaller(before, 0) + smaller(after, 0);
  const Expr cut = larger(0 - before, 0);
  const Expr index = count_up(size + before + after) - larger(before, 0);
  if (mode != "constant") {
    const Border border = mode == "edge" ? Border::edge : mode == "wrap" ? Border::wrap : Border::reflect;
    return gather(x, fold_into_axis(index, kept, border) + cut, axis);
  }
  Exprs plane = dims_of(x, 0, *node.input(0).rank());
  plane[axis] = 1;
  const Expr value = node.optional_input(2) != nullptr ? reshape(node.input(2), {}) : scalar(node.input(0).dtype(), 0);
  const Expr is_inside = both(less(-1, index), less(index, kept));
  return gather(concat({x, call(Op::Expand, {value, sizes(plane)})}, axis), where(is_inside, index + cut, size), axis);
}

Exprs expand_pad(const Node& node) {
  const std::optional<std::int64_t> length = length_of(node.optional_input(1));
  const std::optional<std::int64_t> rank = node.input(0).rank();
  if (!length || !rank || *length > 2 * *rank || !is_arithmetic(node.input(0).dtype())) return {};
  const AxisLists lists(node.optional_input(3), *length / 2, *rank);
  Exprs amounts(2 * *rank);
  for (std::int64_t axis = 0; axis < *rank; ++axis) {
    amounts[axis] = lists.entry(node.input(1), axis, int_list({0}));
    amounts[axis + *rank] = lists.entry(node.input(1), axis, int_list({0}), *length / 2);
  }
  if (node.optional_input(3) != nullptr)
    return {call(Op::Pad, {node.input(0), sizes(amounts), node.optional_input(2)}, node.attributes)};
  const Shape known = pads_of(node).value_or(Shape(2 * *rank));
  Expr x = node.input(0);
  for (std::int64_t axis = 0; axis < *rank; ++axis) {
    if (known[axis] != 0 || known[axis + *rank] != 0) x = padded(x, node, axis, amounts[axis], amounts[axis + *rank]);
  }
  return {x};
}

}  // namespace

Expr fold_into_axis(const Expr& index, const Expr& size, Border border) {
  if (border == Border::edge) return clamped(index, 0, size - 1);
  if (border == Border::wrap) return floor_mod(index, larger(size, 1));
  const Expr period = larger(border == Border::reflect ? size * 2 - 2 : size * 2, 1);
  const Expr phase = floor_mod(index, period);
  return where(less(phase, size), phase, (border == Border::reflect ? period : period - 1) - phase);
}

Expansions axis_expansions() {
  return {
      {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare",
       expand_computed_reduction, Fidelity::rounding},
      {"ReduceMax ReduceMin", expand_extremum},
      {"Squeeze", expand_computed_squeeze},
      {"Unsqueeze", expand_computed_unsqueeze},
      {"Reshape", expand_reshape},
      {"Shape", expand_shape_range},
      {"Split", expand_split},
      {"Slice", expand_slice},
      {"Pad", expand_pad},
  };
}

}  // namespace onnxsmith
