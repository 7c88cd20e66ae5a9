// The nodes that compute a fused attention: the standard's Attention, or ONNX Runtime's MultiHeadAttention.

#include <cfloat>
#include <cmath>

#include "infer/value_range.h"
#include "transforms/fuse/attention.h"
#include "transforms/fuse/fusion_rules.h"

namespace onnxsmith::attention {
namespace {

const Value& emit_keys(const Formula& formula, Rewriter& rw) {
  return formula.are_keys_turned ? *transpose(formula.keys, {0, 1, 3, 2}).emit(rw) : *formula.keys;
}

const Value& emit_sum_of_masks(const Formula& formula, Rewriter& rw) {
  return formula.masks.size() == 1 ? *formula.masks.front() : rw.emit(Op::Add, formula.masks);
}

// Each layer may cut its own part from one mask, which is then changed only once.
const Value& emit_before_cuts(Rewriter& rw, const Value& mask, Expr (*change)(const Value&)) {
  const Node* cut = mask.producer_if(Op::Slice);
  if (cut == nullptr) return *change(mask).emit(rw);
  return rw.emit_like(*cut, with_operand(*cut, 0, &emit_before_cuts(rw, cut->input(0), change)));
}

// Attention gives zeros for a row that holds nothing but the lowest float, where the formula gives the mean of the
// values. The next float masks as well.
Expr above_lowest(const Value& mask) {
  const double next = std::nextafter(-FLT_MAX, 0.0F);
  return range_of(mask).is_bounded() ? call(Op::Max, {mask, next}) : where(equal(mask, -FLT_MAX), next, mask);
}

constexpr double kSwallowsAnyScore = 1e30;

// Fused kernels multiply by log2(e), which the lowest floats do not survive. This halves them and keeps their order.
Expr with_headroom(const Value& mask) { return call(Op::Max, {mask, Expr(mask) * 0.5 - kSwallowsAnyScore}); }

// ONNX Runtime broadcasts a mask only over the batch and the heads.
const Value& emit_spread(Rewriter& rw, const Value& mask, const Value& query, const Value& keys) {
  const Shape& shape = *mask.shape();
  const bool is_spread = shape.size() >= 2 && provably_equal(shape[shape.size() - 2], size_of(query, kLength)) &&
                         provably_equal(shape.back(), size_of(keys, kLength));
  return *(is_spread
               ? Expr(mask)
               : call(Op::Expand, {mask, sizes({dim_from_source(query, kLength), dim_from_source(keys, kLength)})}))
              .emit(rw);
}

// With the queries of each group of heads one after another.
Expr bias_for_groups(const Value& mask, const Value& query, std::int64_t groups, std::int64_t group_size) {
  const Expr bias = mask.rank() == 4 ? Expr(mask) : unsqueeze(mask, all_axes(4 - *mask.rank()));
  if (group_size == 1) return bias;
  if (mask.rank() < 3 || mask.shape()->end()[-3] == 1) return call(Op::Tile, {bias, int_list({1, 1, group_size, 1})});
  return reshape(bias, {0, groups, dim_from_source(query, kLength) * group_size, 0});
}

}  // namespace

const Value& emit_standard(const Formula& formula, Rewriter& rw) {
  const Value& keys = emit_keys(formula, rw);
  Operands operands{formula.query, &keys, formula.values, nullptr};
  if (!formula.masks.empty()) {
    const Value& mask = emit_sum_of_masks(formula, rw);
    const Value& raised = range_of(mask).low > -FLT_MAX ? mask : emit_before_cuts(rw, mask, above_lowest);
    operands.back() = &emit_spread(rw, raised, *formula.query, keys);
  }
  return rw.emit(Op::Attention, operands, {{"scale", formula.scale}});
}

// GroupQueryAttention is causal in all but the newest runtimes, and has no float32 kernel on CUDA. So the heads that
// share keys become one head with more queries.
Outcome replace_by_runtime_operator(const Node& root, const Formula& formula, Rewriter& rw) {
  const Value& query = *formula.query;
  const std::optional<Ints> fixed = to_ints(Shape{size_of(query, kHeads), size_of(*formula.values, kHeads),
                                                  size_of(query, kWidth), size_of(*formula.values, kWidth)});
  if (!fixed || (*fixed)[2] != (*fixed)[3]) return rw.decline("the heads are not of one fixed size and number");
  const auto [heads, groups, width] = std::array{(*fixed)[0], (*fixed)[1], (*fixed)[2]};
  if (!formula.masks.empty() && rw.runtime_fusions() != RuntimeFusions::all)
    return rw.decline("its mask would keep both products in float32");

  const Value& keys = emit_keys(formula, rw);
  const Value* bias = nullptr;
  if (!formula.masks.empty()) {
    const Value& mask = emit_sum_of_masks(formula, rw);
    const ValueRange range = range_of(mask);
    if (formula.guards_against_nan && !(range.low >= -FLT_MAX))
      return rw.decline("MultiHeadAttention does not guard against rows that are masked whole");
    if (mask.rank() >= 3 && mask.shape()->end()[-3] != 1 && mask.shape()->end()[-3] != heads)
      return rw.decline("the heads of the mask are not known");
    const Value& safe = range.low > -kSwallowsAnyScore ? mask : emit_before_cuts(rw, mask, with_headroom);
    bias = bias_for_groups(emit_spread(rw, safe, query, keys), query, groups, heads / groups).emit(rw);
  }
  const Expr length = dim_from_source(query, kLength);
  const Expr grouped = heads == groups ? query : reshape(query, {0, groups, length * (heads / groups), width});
  const Value* joined = reshape(transpose(grouped, kSwapHeadsAndLength), {0, 0, groups * width}).emit(rw);
  const Value& result = rw.emit_runtime("MultiHeadAttention", {joined, &keys, formula.values, nullptr, nullptr, bias},
                                        {{"num_heads", groups}, {"scale", formula.scale}});
  const Expr split = transpose(reshape(result, {0, 0, groups, width}), kSwapHeadsAndLength);
  return rw.replace(root, *(heads == groups ? split : reshape(split, {0, heads, length, width})).emit(rw));
}

}  // namespace onnxsmith::attention
