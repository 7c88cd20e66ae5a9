// Shorter ways to compute the sizes that cannot be folded.

#include <algorithm>

#include "ops/operands.h"
#include "ops/slice.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// The nearest Shape before `value` that holds all of `wanted`, and where it holds each.
const Node* find_source(const Value& value, const Shape& wanted, Ints& positions) {
  constexpr size_t kMostVisited = 16;
  std::vector<const Value*> reached{&value};
  for (size_t i = 0; i < reached.size() && i < kMostVisited; ++i) {
    const Node* node = reached[i]->producer();
    if (node == nullptr || !reached[i]->contents) continue;
    if (node->op != Op::Shape) {
      for (const Value* input : std::span(node->inputs()).first(std::min(node->inputs().size(), kMostVisited))) {
        if (input != nullptr) reached.push_back(input);
      }
      continue;
    }
    const Shape& held = reached[i]->contents->items;
    positions.clear();
    for (const Dim& dim : wanted) {
      // Continuing a run makes a range possible.
      const bool continues =
          !positions.empty() && positions.back() + 1 < std::ssize(held) && held[positions.back() + 1] == dim;
      positions.push_back(continues ? positions.back() + 1 : std::ranges::find(held, dim) - held.begin());
    }
    if (std::ranges::count(positions, std::ssize(held)) == 0) return node;
  }
  return nullptr;
}

// Any arithmetic on a Shape whose result is just some of its dims -> one Gather of it, or from opset 15 one Shape.
Outcome pick_sizes(const Node& node, Rewriter& rw) {
  const Value& result = node.output();
  if (result.dtype() != DType::int64 || !result.contents || result.rank() > 1 || result.contents->items.empty())
    return Outcome::no_match;
  Ints positions;
  const Node* shape = find_source(result, result.contents->items, positions);
  if (shape == nullptr || !shape->input(0).rank()) return Outcome::no_match;

  const auto is_gap = [](std::int64_t a, std::int64_t b) { return b != a + 1; };
  if (result.rank() == 1 && rw.opset() >= 15 && std::ranges::adjacent_find(positions, is_gap) == positions.end()) {
    const std::int64_t rank = *shape->input(0).rank();
    const std::int64_t given = shape->integer("start", 0);
    const std::int64_t start = std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank) + positions.front();
    const Value& range =
        rw.emit(Op::Shape, {&shape->input(0)}, {{"start", start}, {"end", start + std::ssize(positions)}});
    if (!rw.violates(*range.producer(), "start")) return rw.replace(node, range);
  }
  if (node.input(0).producer() == shape && (node.op != Op::Concat || node.inputs().size() == 1))
    return Outcome::no_match;
  const Tensor indices = Tensor::from_ints(DType::int64, *to_ints(*result.shape()), positions);
  return rw.replace(node, rw.emit(Op::Gather, {&shape->output(), &rw.constant(indices, "indices")}));
}

// Shape(f(x)) -> Shape(x) for an elementwise f, which may then be dead.
Outcome bypass_for_shape(const Node& node, Rewriter& rw) {
  const Node* producer = sole_producer(node.input(0));
  if (producer == nullptr || !is_unary(producer->op) || !producer->input(0).type.is_tensor()) return Outcome::no_match;
  return rw.replace(node, rw.emit_like(node, {&producer->input(0)}));
}

// Expand(x, computed) -> Expand(x, constant), with 1 for each size that x has already.
Outcome fold_expand_target(const Node& node, Rewriter& rw) {
  const Shape* from = node.input(0).shape();
  const Shape* to = node.output().shape();
  if (node.input(1).constant() != nullptr || from == nullptr || to == nullptr || from->size() > to->size())
    return Outcome::no_match;
  Ints target(to->size(), 1);
  for (size_t axis = 0, added = to->size() - from->size(); axis < to->size(); ++axis) {
    if (axis >= added && (*from)[axis - added] == (*to)[axis]) continue;
    if (!(*to)[axis].constant()) return rw.decline("it grows to a size that is not constant");
    target[axis] = *(*to)[axis].constant();
  }
  return rw.replace(node, rw.emit(Op::Expand, {&node.input(0), &rw.list(target, "shape")}));
}

// An index that lies a fixed distance before the end, or at it.
std::optional<std::int64_t> constant_index(const Dim& index, const Dim& size) {
  if (index.constant()) return index.constant();
  if (!provably_at_most(0, index)) return std::nullopt;
  if (provably_at_most(size, index)) return INT64_MAX;
  return (index - size).constant();
}

// Slice(x, 0, n - 1) -> Slice(x, 0, -1), where n is the size of the axis.
Outcome fold_slice_bounds(const Node& node, Rewriter& rw) {
  const auto is_constant = [](const Value* input) { return input == nullptr || input->constant() != nullptr; };
  const auto slices =
      std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_constant) ? std::nullopt : sliced_axes(node);
  if (!slices) return Outcome::no_match;
  std::vector<SliceSpec> specs;
  for (const SlicedAxis& slice : *slices) {
    const Dim& size = (*node.input(0).shape())[slice.axis];
    const std::optional<std::int64_t> start = constant_index(slice.start, size);
    const std::optional<std::int64_t> end = constant_index(slice.end, size);
    if (!start || !end || slice.step <= 0) return rw.decline("a bound is not at a fixed distance from either end");
    specs.push_back({slice.axis, *start, *end, slice.step});
  }
  return rw.replace(node, emit_slice(rw, node.input(0), specs));
}

}  // namespace

std::vector<Rule> size_rules() {
  return {
      {{"pick-sizes", "arithmetic that only picks dims from a Shape becomes one Gather, or one Shape with a range"},
       {Op::Gather, Op::Slice, Op::Concat, Op::Unsqueeze, Op::Squeeze, Op::Reshape, Op::Cast, Op::Add, Op::Sub, Op::Mul,
        Op::Div, Op::Where, Op::ReduceProd},
       pick_sizes},
      {{"bypass-for-shape", "a Shape or Size reads the input of an elementwise node that serves nothing else"},
       {Op::Shape, Op::Size},
       bypass_for_shape},
      {{"fold-expand-target", "a computed Expand target becomes a constant"}, {Op::Expand}, fold_expand_target},
      {{"fold-slice-bounds", "Slice bounds that are computed from the axis's own size become constants"},
       {Op::Slice},
       fold_slice_bounds},
  };
}

}  // namespace onnxsmith
