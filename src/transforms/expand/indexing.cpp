// Operators that pick, place and order elements, in Gathers and masks.

#include <algorithm>
#include <cmath>

#include "ir/limits.h"
#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

Expr coordinates(const Expr& x, std::int64_t axis, std::int64_t rank) {
  return along(count_up(dim_of(x, axis)), axis, rank);
}

Expr reversed(const Expr& x, std::int64_t axis) {
  const Expr size = dim_of(x, axis);
  return gather(x, size - 1 - count_up(size), axis);
}

Exprs expand_gather_elements(const Node& node) {
  const std::optional<std::int64_t> picked = axis_of(node, 0);
  if (!picked) return {};
  const std::int64_t rank = *node.input(0).rank();
  Expr offsets;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Expr size = dim_of(node.input(0), axis);
    const Expr place = axis == *picked ? from_front(node.input(1), size) : coordinates(node.input(1), axis, rank);
    offsets = axis == 0 ? place : offsets * size + place;
  }
  return {gather(reshape(node.input(0), {-1}), offsets)};
}

// Of a GatherND or a ScatterND: how many axes of the data the indices go through, batches included.
std::optional<std::int64_t> indexed_depth(const Node& node) {
  const std::optional<std::int64_t> columns = fixed_size(node.input(1), -1);
  const std::int64_t batches = node.integer("batch_dims", 0);
  if (!(columns > 0) || batches < 0 || batches >= node.input(1).rank() || node.input(0).rank() < *columns)
    return std::nullopt;
  return batches + *columns <= node.input(0).rank() ? std::optional(batches + *columns) : std::nullopt;
}

// The row of each index, once those axes are joined into one.
Expr indexed_rows(const Node& node, std::int64_t depth) {
  const std::int64_t batches = node.integer("batch_dims", 0);
  const std::int64_t last = *node.input(1).rank() - 1;
  Expr rows;
  for (std::int64_t axis = 0; axis < depth; ++axis) {
    const Expr size = dim_of(node.input(0), axis);
    const Expr place = axis < batches ? coordinates(node.input(1), axis, last)
                                      : from_front(gather(node.input(1), axis - batches, last), size);
    rows = axis == 0 ? place : rows * squeeze(size, {0}) + place;
  }
  return rows;
}

Exprs with_wide_indices(const Node& node) {
  Exprs operands = input_exprs(node);
  operands[1] = cast(operands[1], DType::int64);
  return {call(node.op, operands, node.attributes)};
}

Exprs expand_gather_nd(const Node& node) {
  if (node.input(1).dtype() == DType::int32) return with_wide_indices(node);
  const std::optional<std::int64_t> depth = indexed_depth(node);
  if (!depth) return {};
  Exprs shape = dims_of(node.input(0), *depth, *node.input(0).rank());
  shape.insert(shape.begin(), product_of(dims_of(node.input(0), 0, *depth)));
  return {gather(reshape_exactly(node.input(0), shape), indexed_rows(node, *depth))};
}

Exprs expand_scatter_nd(const Node& node) {
  if (node.input(1).dtype() == DType::int32) return with_wide_indices(node);
  const std::optional<std::int64_t> depth = indexed_depth(node);
  if (!depth || node.text("reduction", "none") != "none") return {};
  const Expr x = node.input(0);
  const Expr width = product_of(dims_of(x, *depth, *node.input(0).rank()));
  const Expr count = product_of(dims_of(node.input(1), 0, *node.input(1).rank() - 1));
  const Expr rows = call(Op::Expand, {reshape_exactly(indexed_rows(node, *depth), {count, 1}), sizes({count, width})});
  const Expr matrix = reshape_exactly(x, {product_of(dims_of(x, 0, *depth)), width});
  const Expr result = call(Op::ScatterElements, {matrix, rows, reshape_exactly(node.input(2), {count, width})});
  return {reshape_exactly(result, {call(Op::Shape, {x})})};
}

Exprs expand_trilu(const Node& node) {
  const Value& x = node.input(0);
  if (x.rank() < 2 || !is_arithmetic(x.dtype())) return {};
  const Expr diagonal = count_up(dim_of(x, -1)) - along(count_up(dim_of(x, -2)), 0, 2);
  const Expr k = node.optional_input(1) != nullptr ? reshape(node.input(1), {}) : Expr(0);
  const Expr is_cleared = node.integer("upper", 1) != 0 ? less(diagonal, k) : less(k, diagonal);
  return {x.dtype() == DType::boolean ? both(x, !is_cleared) : where(is_cleared, 0, x)};
}

// Each round takes in the element that lies twice as far away as the last, so the work grows as n log n.
Expr running_total(const Node& node, std::int64_t axis, std::int64_t size) {
  const bool is_sum = node.op == Op::CumSum;
  const std::int64_t rank = *node.input(0).rank();
  const std::int64_t direction = node.integer("reverse", 0) != 0 ? 1 : -1;
  const Expr length = dim_of(node.input(0), axis);
  const Expr places = count_up(length);
  const auto shifted = [&](const Expr& x, std::int64_t distance) {
    const Expr source = places + direction * distance;
    const Expr is_inside = both(less(-1, source), less(source, length));
    return where(along(is_inside, axis, rank), gather(x, where(is_inside, source, 0), axis), is_sum ? 0 : 1);
  };
  const DType dtype = node.input(0).dtype();
  Expr x = cast(node.input(0), is_float(dtype) ? wide_type_of(node.input(0)) : DType::int64);
  if (node.integer("exclusive", 0) != 0) x = shifted(x, 1);
  for (std::int64_t distance = 1; distance < size; distance *= 2)
    x = is_sum ? x + shifted(x, distance) : x * shifted(x, distance);
  return cast(x, dtype);
}

Exprs expand_running_total(const Node& node) {
  const std::int64_t rank = node.input(0).rank().value_or(0);
  const std::optional<Ints> known = normal_axes(ints_in(&node.input(1)), rank);
  const Expr chosen = from_front(reshape(node.input(1), {}), rank);
  Expr result;
  for (const std::int64_t axis : known.value_or(all_axes(rank))) {
    const Expr total = running_total(node, axis, fixed_size(node.input(0), axis).value_or(INT32_MAX));
    result = result.is_omitted() ? total : where(equal(chosen, axis), total, result);
  }
  return result.is_omitted() ? Exprs() : Exprs{result};
}

Exprs expand_last_index(const Node& node) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  if (!axis || node.integer("select_last_index", 0) == 0) return {};
  const Expr index =
      call(node.op, {reversed(node.input(0), *axis)}, {{"axis", *axis}, {"keepdims", node.integer("keepdims", 1)}});
  return {squeeze(dim_of(node.input(0), *axis), {0}) - 1 - index};
}

// Negating reverses the order, and leaves ties in theirs. Taking an integer from -1 does so without overflow.
Exprs expand_smallest_k(const Node& node) {
  const DType dtype = node.input(0).dtype();
  if (is_unsigned(dtype) || bit_width(dtype) < 16 || dtype == DType::int16) return {};
  const auto flipped = [&](const Expr& x) { return is_float(dtype) ? -x : -1 - x; };
  const Exprs top =
      call_with_outputs(Op::TopK, {flipped(node.input(0)), node.input(1)}, {{"axis", node.integer("axis", -1)}}, 2);
  return {flipped(top[0]), top[1]};
}

// With a computed K, the whole axis is sorted.
Exprs expand_top_k(const Node& node) {
  if (node.integer("largest", 1) == 0) return expand_smallest_k(node);
  const std::optional<std::int64_t> axis = axis_of(node, -1);
  const std::optional<std::int64_t> size = axis ? fixed_size(node.input(0), *axis) : std::nullopt;
  if (node.optional_input(1) == nullptr || ints_in(&node.input(1)) || !(size > 0)) return {};
  const Exprs all = call_with_outputs(Op::TopK, {node.input(0), int_list({*size})}, {{"axis", *axis}}, 2);
  const Expr first = count_up(node.input(1));
  return {gather(all[0], first, *axis), gather(all[1], first, *axis)};
}

Exprs expand_reverse_sequence(const Node& node) {
  const std::int64_t time = node.integer("time_axis", 0);
  const std::int64_t rank = node.input(0).rank().value_or(0);
  if (rank < 2 || (time != 0 && time != 1)) return {};
  const Expr steps = coordinates(node.input(0), time, rank);
  const Expr lengths = along(node.input(1), 1 - time, rank);
  const Expr source =
      call(Op::Expand, {where(less(steps, lengths), lengths - 1 - steps, steps), call(Op::Shape, {node.input(0)})});
  return {call(Op::GatherElements, {node.input(0), source}, {{"axis", time}})};
}

Exprs expand_block_move(const Node& node) {
  const std::int64_t block = node.integer("blocksize", 0);
  if (node.input(0).rank() != 4 || block < 1 || block > 1 << 15) return {};
  const bool is_depth_first = node.text("mode", "DCR") == "DCR";
  const Exprs d = dims_of(node.input(0), 0, 4);
  if (node.op == Op::SpaceToDepth) {
    const Expr blocks = reshape_exactly(node.input(0), {d[0], d[1], d[2] / block, block, d[3] / block, block});
    const Expr moved = transpose(blocks, is_depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
    return {reshape_exactly(moved, {d[0], d[1] * (block * block), d[2] / block, d[3] / block})};
  }
  const Expr depth = d[1] / (block * block);
  const Expr moved =
      is_depth_first
          ? transpose(reshape_exactly(node.input(0), {d[0], block, block, depth, d[2], d[3]}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape_exactly(node.input(0), {d[0], depth, block, block, d[2], d[3]}), {0, 1, 4, 2, 5, 3});
  return {reshape_exactly(moved, {d[0], depth, d[2] * block, d[3] * block})};
}

// Each place of the cache takes the update that lands on it, if one does.
Exprs expand_tensor_scatter(const Node& node) {
  const std::optional<std::int64_t> axis = axis_of(node, -2);
  if (!(axis > 0) || !is_arithmetic(node.input(0).dtype())) return {};
  const std::int64_t rank = *node.input(0).rank();
  const Expr size = dim_of(node.input(0), *axis);
  const Expr places = coordinates(node.input(0), *axis, rank);
  Expr source = node.optional_input(2) != nullptr ? places - along(node.input(2), 0, rank) : places;
  if (node.text("mode", "linear") == "circular") source = fold_into_axis(source, size, Border::wrap);
  const Expr is_updated = both(less(-1, source), less(source, dim_of(node.input(1), *axis)));
  const Expr picks = call(Op::Expand, {where(is_updated, source + size, places), call(Op::Shape, {node.input(0)})});
  return {call(Op::GatherElements, {concat({node.input(0), node.input(1)}, *axis), picks}, {{"axis", *axis}})};
}

}  // namespace

Expansions indexing_expansions() {
  return {
      {"GatherElements", expand_gather_elements},
      {"GatherND", expand_gather_nd},
      {"ScatterND", expand_scatter_nd},
      {"Trilu com.microsoft.Trilu", expand_trilu},
      {"CumProd CumSum", expand_running_total, Fidelity::rounding},
      {"ArgMax ArgMin", expand_last_index},
      {"TopK", expand_top_k},
      {"ReverseSequence", expand_reverse_sequence},
      {"DepthToSpace SpaceToDepth", expand_block_move},
      {"TensorScatter", expand_tensor_scatter},
  };
}

}  // namespace onnxsmith
