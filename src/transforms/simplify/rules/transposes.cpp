// Transposes that meet, directly or across other nodes.

#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/layout_region.h"
#include "transforms/simplify/rules/reshaping.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// Many accelerators stop at six dims.
constexpr std::int64_t kMostDims = 6;

// Transpose(Transpose(x, p), q) -> Transpose(x, r), where r[i] = p[q[i]]; x itself where r is in order.
Outcome merge_transposes(const Node& node, Rewriter& rw) {
  const std::optional<Ints> perm = permutation_of(node);
  if (!perm) return rw.decline("perm is absent and the rank is unknown");
  const Node* inner = node.input(0).producer_if(Op::Transpose);
  if (!std::ranges::is_sorted(*perm) && (inner == nullptr || !permutation_of(*inner))) return Outcome::no_match;
  return rw.replace(node, emit_transposed(rw, node.input(0), *perm));
}

// For each dim of `merged`, the dims of `split` whose product it is. Nothing unless they line up so.
std::optional<std::vector<Ints>> axis_groups(const Shape& split, const Shape& merged) {
  std::vector<Ints> groups(merged.size());
  std::int64_t next = 0;
  for (size_t axis = 0; axis < merged.size(); ++axis) {
    for (Dim size = 1; size != merged[axis]; size = size * split[next++]) {
      if (next == std::ssize(split)) return std::nullopt;
      groups[axis].push_back(next);
    }
  }
  for (; next < std::ssize(split); ++next) {
    if (split[next] != 1 || groups.empty()) return std::nullopt;
    groups.back().push_back(next);
  }
  return groups;
}

// Transpose(Reshape(x)) -> Reshape(Transpose(x)), where the Reshape only joins dims or adds dims of 1. It is done
// where a Transpose before or a reshape after then merges with its like.
Outcome hoist_transpose(const Node& node, Rewriter& rw) {
  const Value& middle = node.input(0);
  const Node* reshape = sole_producer(middle);
  if (reshape == nullptr || reshape->op == Op::Transpose || !only_reshapes(*reshape) || only_reshapes(node))
    return Outcome::no_match;
  const Value& x = reshape->input(0);
  const std::optional<Ints> perm = permutation_of(node);
  const auto groups = perm && x.shape() != nullptr && middle.shape() != nullptr
                          ? axis_groups(*x.shape(), *middle.shape())
                          : std::nullopt;
  const Node* before = sole_producer(x, Op::Transpose);
  const Node* after = node.output().sole_reader();
  const bool merges_after = after != nullptr && &after->graph() == &node.graph() && only_reshapes(*after) &&
                            &after->input(0) == &node.output();
  if (!groups || !(merges_after || (before != nullptr && permutation_of(*before)))) return Outcome::no_match;

  Ints wide_perm;
  for (const std::int64_t axis : *perm)
    wide_perm.insert(wide_perm.end(), (*groups)[axis].begin(), (*groups)[axis].end());
  const Value& last = merges_after ? after->output() : node.output();
  if (last.shape() == nullptr || x.rank() > std::max(kMostDims, *middle.rank())) return Outcome::no_match;
  const Value* result = emit_reshaped(rw, emit_transposed(rw, x, wide_perm), *last.shape());
  return result != nullptr ? rw.replace_values({&last}, {result}) : Outcome::no_match;
}

// Transpose(Reshape(Transpose(x))) -> Transpose(Reshape(x)), where the Reshape only splits dims or drops dims of 1.
// Likewise Reshape(Transpose(Reshape(x))) -> Transpose(Reshape(x)).
Outcome hoist_reshape(const Node& node, Rewriter& rw) {
  const Node* transpose = sole_producer(node.input(0), Op::Transpose);
  const Shape* shape = node.output().shape();
  const std::optional<Ints> perm =
      transpose != nullptr && !only_reshapes(*transpose) ? permutation_of(*transpose) : std::nullopt;
  const auto groups = perm && shape != nullptr && node.input(0).shape() != nullptr
                          ? axis_groups(*shape, *node.input(0).shape())
                          : std::nullopt;
  if (!groups) return Outcome::no_match;
  const Value& x = transpose->input(0);
  const bool merges_before = x.has_one_use() && x.producer() != nullptr && only_reshapes(*x.producer());
  const Node* after = node.output().sole_reader();
  const bool merges_after =
      after != nullptr && after->op == Op::Transpose && &after->graph() == &node.graph() && permutation_of(*after);
  if (!(merges_before || merges_after) || std::ssize(*shape) > std::max(kMostDims, std::ssize(*perm)))
    return Outcome::no_match;

  Ints order;  // the result's axes, as they lie before the Transpose
  for (const std::int64_t axis : inverse_of(*perm))
    order.insert(order.end(), (*groups)[axis].begin(), (*groups)[axis].end());
  const Value* split = emit_reshaped(rw, merges_before ? x.producer()->input(0) : x, permuted(*shape, order));
  if (split == nullptr) return Outcome::no_match;
  const Ints back = inverse_of(order);
  const Value& result = emit_transposed(rw, *split, back);
  return merges_after ? rw.replace_values({&after->output()}, {&emit_transposed(rw, result, *permutation_of(*after))})
                      : rw.replace(node, result);
}

// Runs the nodes before a Transpose in its layout, where that leaves fewer Transposes.
Outcome cancel_transposes(const Node& node, Rewriter& rw) {
  const std::optional<Ints> perm = permutation_of(node);
  if (!perm || node.input(0).producer() == nullptr || !follows_layout(*node.input(0).producer(), perm->size()))
    return Outcome::no_match;
  for (const bool spreads : {false, true}) {
    LayoutRegion region(node, *perm, spreads);
    if (region.change_in_transposes() < 0) return region.rewrite(rw);
  }
  return rw.decline("no fewer Transposes would be left");
}

}  // namespace

std::vector<Rule> transpose_rules() {
  return {
      {{"merge-transposes", "successive Transposes become one, or none"}, {Op::Transpose}, merge_transposes},
      {{"hoist-transpose", "a Transpose moves before a reshape, where either then merges with its like"},
       {Op::Transpose},
       hoist_transpose},
      {{"hoist-reshape", "a reshape moves before a Transpose, where either then merges with its like"},
       reshaping_ops(),
       hoist_reshape},
      {{"cancel-transposes",
        "Transposes are pushed through elementwise nodes, Concat, Split, Slice, Pad and reductions until they cancel"},
       {Op::Transpose},
       cancel_transposes},
  };
}

}  // namespace onnxsmith
