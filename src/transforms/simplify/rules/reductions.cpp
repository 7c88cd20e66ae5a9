// Reductions, and the reshapes around them.

#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

Outcome remove_no_op_reduction(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const std::optional<Ints> axes = reduced_axes(node);
  if (!axes || !std::ranges::all_of(*axes, [&](std::int64_t axis) { return (*x.shape())[axis] == 1; }))
    return Outcome::no_match;
  return rw.replace(node,
                    axes->empty() || node.integer("keepdims", 1) != 0 ? x : emit_with_axes(rw, Op::Squeeze, x, *axes));
}

// Unsqueeze(Reduce(x, keepdims = 0)) -> Reduce(x, keepdims = 1), and the other way round with Squeeze.
Outcome reshape_by_keepdims(const Node& node, Rewriter& rw) {
  const Node* reduction = sole_producer(node.input(0));
  const std::optional<Ints> axes =
      reduction != nullptr && is_reduction(reduction->op) ? reduced_axes(*reduction) : std::nullopt;
  if (!axes || axes->empty()) return Outcome::no_match;
  const bool keeps_dims = reduction->integer("keepdims", 1) == 0;
  if (node.output().type.shape != reduced_shape(*reduction->input(0).shape(), *axes, keeps_dims))
    return Outcome::no_match;
  return rw.replace(node, rw.emit_like(*reduction, operands_of(*reduction), {{"keepdims", keeps_dims ? 1 : 0}}));
}

// Reduce(Reduce(x)) -> Reduce(x), for two of a kind that agree on keepdims.
Outcome merge_reductions(const Node& node, Rewriter& rw) {
  const Node* inner = sole_producer(node.input(0), node.op);
  const std::optional<Ints> first = inner != nullptr ? reduced_axes(*inner) : std::nullopt;
  const std::optional<Ints> second = first ? reduced_axes(node) : std::nullopt;
  const std::int64_t keepdims = node.integer("keepdims", 1);
  if (!second || first->empty() || second->empty() || inner->integer("keepdims", 1) != keepdims)
    return Outcome::no_match;
  if (node.op == Op::ReduceMean && !is_float(node.output().dtype())) return rw.decline("each integer mean rounds");
  Ints remaining = all_axes(*inner->input(0).rank());
  if (keepdims == 0)
    std::erase_if(remaining, [&](std::int64_t axis) { return std::ranges::binary_search(*first, axis); });
  Ints axes = *first;
  for (const std::int64_t axis : *second) {
    if (!std::ranges::binary_search(*first, remaining[axis])) axes.push_back(remaining[axis]);
  }
  std::ranges::sort(axes);
  return rw.replace(node, emit_with_axes(rw, node.op, inner->input(0), axes, {{"keepdims", keepdims}}));
}

}  // namespace

std::vector<Rule> reduction_rules() {
  // These give back a single element as it is, and may be done in parts.
  const std::vector<Op> composing{Op::ReduceSum, Op::ReduceMean, Op::ReduceMin, Op::ReduceMax, Op::ReduceProd};
  return {
      {{"remove-no-op-reduction", "a sum, mean, minimum, maximum or product over single elements goes"},
       composing,
       remove_no_op_reduction},
      {{"reshape-by-keepdims", "a reshape that adds or drops the reduced axes goes into keepdims"},
       reshaping_ops(),
       reshape_by_keepdims},
      {{"merge-reductions", "successive reductions of one kind become one", Fidelity::rounding},
       composing,
       merge_reductions},
  };
}

}  // namespace onnxsmith
