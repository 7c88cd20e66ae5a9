// Sequences of known length. Each way of making one becomes a SequenceConstruct, through which the readers see.

#include <algorithm>

#include "ops/operands.h"
#include "rewrite/emit.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// Copying the list at every insertion is quadratic in its length.
constexpr std::int64_t kLongestSequence = 1024;

std::optional<Operands> items_of(const Value& sequence) {
  if (sequence.producer_if(Op::SequenceEmpty) != nullptr) return Operands();
  const Node* maker = sequence.producer_if(Op::SequenceConstruct);
  return maker != nullptr && std::ssize(maker->inputs()) <= kLongestSequence ? std::optional(operands_of(*maker))
                                                                             : std::nullopt;
}

// From 0 to `last`.
std::optional<std::int64_t> position_in(const Value* index, std::int64_t count, std::int64_t last) {
  if (index == nullptr) return last;
  const std::optional<Ints> given = ints_in(index);
  if (!given || given->size() != 1 || given->front() < -count || given->front() > last) return std::nullopt;
  return given->front() < 0 ? given->front() + count : given->front();
}

Outcome read_sequence(const Node& node, Rewriter& rw) {
  std::optional<Operands> items = items_of(node.input(0));
  if (!items) return Outcome::no_match;
  const std::int64_t count = std::ssize(*items);
  if (node.op == Op::SequenceLength)
    return rw.replace(node, rw.constant(Tensor::from_ints(DType::int64, {}, Ints{count})));
  if (count == 0) return Outcome::no_match;
  if (node.op == Op::SequenceAt) {
    const std::optional<std::int64_t> position = position_in(&node.input(1), count, count - 1);
    return position ? rw.replace(node, *(*items)[*position])
                    : rw.decline("the position is not a constant within the sequence");
  }
  const std::int64_t axis = node.integer("axis", 0);
  if (node.integer("new_axis", 0) != 0) {
    for (const Value*& item : *items) item = &emit_with_axes(rw, Op::Unsqueeze, *item, {axis});
  }
  return rw.replace(node, rw.emit(Op::Concat, *items, {{"axis", axis}}));
}

Outcome build_sequence(const Node& node, Rewriter& rw) {
  std::optional<Operands> items = items_of(node.input(0));
  if (!items) return Outcome::no_match;
  const bool inserts = node.op == Op::SequenceInsert;
  const std::int64_t count = std::ssize(*items);
  const std::optional<std::int64_t> position =
      position_in(node.optional_input(inserts ? 2 : 1), count, inserts ? count : count - 1);
  if (!position) return rw.decline("the position is not a constant within the sequence");
  if (!inserts && count < 2) return Outcome::no_match;
  if (inserts) {
    items->insert(items->begin() + *position, &node.input(1));
  } else {
    items->erase(items->begin() + *position);
  }
  return rw.replace(node, rw.emit(Op::SequenceConstruct, *items));
}

std::optional<Ints> piece_sizes(const Node& node, const Dim& whole) {
  const Value* split = node.optional_input(1);
  std::optional<Ints> given = split != nullptr ? ints_in(split) : Ints{1};
  if (!given || (split != nullptr && split->rank() == 1)) return given;
  const std::int64_t size = whole.constant().value_or(0);
  if (given->size() != 1 || given->front() <= 0 || size == 0 || size / given->front() > kLongestSequence)
    return std::nullopt;
  Ints sizes(size / given->front(), given->front());
  if (size % given->front() != 0) sizes.push_back(size % given->front());
  return sizes;
}

// SplitToSequence -> SequenceConstruct(Split), where every reader can see through the SequenceConstruct.
Outcome split_sequence(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  const std::optional<Ints> sizes = axis ? piece_sizes(node, (*x.shape())[*axis]) : std::nullopt;
  if (!sizes || sizes->empty()) return rw.decline("the number of pieces is not known");
  const bool dissolves = std::ranges::all_of(node.output().uses(), [](const Use& use) {
    const Op op = use.node->op;
    return op == Op::SequenceLength || op == Op::ConcatFromSequence ||
           (op == Op::SequenceAt && ints_in(&use.node->input(1)));
  });
  if (!dissolves) return rw.decline("the sequence itself is needed");

  const Node& split = emit_split(rw, x, *axis, *sizes);
  Operands pieces(split.outputs().begin(), split.outputs().end());
  if (node.optional_input(1) == nullptr && node.integer("keepdims", 1) == 0) {
    for (const Value*& piece : pieces) piece = &emit_with_axes(rw, Op::Squeeze, *piece, {*axis});
  }
  return rw.replace(node, rw.emit(Op::SequenceConstruct, pieces));
}

}  // namespace

std::vector<Rule> sequence_rules() {
  return {
      {{"read-sequence", "an item, the length or the Concat of a sequence of known items is taken from those items"},
       {Op::SequenceAt, Op::SequenceLength, Op::ConcatFromSequence},
       read_sequence},
      {{"build-sequence", "inserting into or erasing from a sequence of known items becomes a SequenceConstruct"},
       {Op::SequenceInsert, Op::SequenceErase},
       build_sequence},
      {{"split-sequence", "a SplitToSequence into a known number of pieces becomes a Split"},
       {Op::SplitToSequence},
       split_sequence},
  };
}

}  // namespace onnxsmith
