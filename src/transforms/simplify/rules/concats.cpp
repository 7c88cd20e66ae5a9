// Concat, and what takes it apart again.

#include <algorithm>

#include "ops/slice.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/reshaping.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// Each merge copies the operands, so a long chain must stop somewhere.
constexpr size_t kMostOperands = 256;

std::optional<std::int64_t> joined_axis(const Node& concat) {
  const std::int64_t axis = concat.integer("axis", 0);
  return concat.output().rank() ? normal_axis(axis, concat.output().rank()) : axis;
}

Outcome remove_empty_operands(const Node& node, Rewriter& rw) {
  const std::optional<std::int64_t> axis = normal_axis(node.integer("axis", 0), node.output().rank());
  Operands kept = operands_of(node);
  std::erase_if(kept, [&](const Value* input) {
    return axis && input->rank() == node.output().rank() && (*input->shape())[*axis] == 0;
  });
  if (kept.size() == node.inputs().size()) return Outcome::no_match;
  if (kept.empty()) kept = {&node.input(0)};
  return rw.replace(node, kept.size() == 1 ? *kept.front() : rw.emit_like(node, kept));
}

// Concat(Concat(a, b), c) -> Concat(a, b, c), on one axis.
Outcome merge_concats(const Node& node, Rewriter& rw) {
  Operands inputs;
  bool merged = false;
  for (const Value* input : node.inputs()) {
    const Node* inner = sole_producer(*input, Op::Concat);
    const bool merges = inner != nullptr && joined_axis(*inner) && joined_axis(*inner) == joined_axis(node) &&
                        inputs.size() + inner->inputs().size() <= kMostOperands;
    if (merges) {
      inputs.insert(inputs.end(), inner->inputs().begin(), inner->inputs().end());
    } else {
      inputs.push_back(input);
    }
    merged = merged || merges;
  }
  return merged ? rw.replace(node, rw.emit_like(node, inputs)) : Outcome::no_match;
}

// Concat(Split(x)) -> x, with all the pieces in order; they may be a run among other operands.
Outcome rejoin_split(const Node& node, Rewriter& rw) {
  Operands inputs = operands_of(node);
  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    const Node* split = (*input)->producer_if(Op::Split);
    if (split == nullptr || &split->output() != *input || !axis_of(*split, 0) ||
        axis_of(*split, 0) != joined_axis(node))
      continue;
    const auto [end, missing] = std::mismatch(input, inputs.end(), split->outputs().begin(), split->outputs().end());
    if (missing != split->outputs().end()) continue;
    *input = &split->input(0);
    inputs.erase(input + 1, end);
    return rw.replace(node, inputs.size() == 1 ? *inputs.front() : rw.emit_like(node, inputs));
  }
  return Outcome::no_match;
}

// The operand of a Concat that is exactly this run of its result.
const Value* operand_at(const Node& concat, std::int64_t axis, const Dim& first, const Dim& length) {
  if (concat.inputs().size() > kMostOperands || axis != joined_axis(concat)) return nullptr;
  Dim position = 0;
  for (const Value* input : concat.inputs()) {
    if (input->rank() != concat.output().rank()) return nullptr;
    if (position == first && (*input->shape())[axis] == length) return input;
    position = position + (*input->shape())[axis];
  }
  return nullptr;
}

// A Slice, Split or Gather of a Concat that gives back whole operands -> those operands.
Outcome pick_from_concat(const Node& node, Rewriter& rw) {
  const Node* concat = node.input(0).producer_if(Op::Concat);
  if (concat == nullptr || node.output().shape() == nullptr) return Outcome::no_match;
  Operands parts;
  if (node.op == Op::Slice) {
    const auto slices = sliced_axes(node);
    if (!slices || slices->size() != 1 || slices->front().step != 1) return Outcome::no_match;
    parts = {operand_at(*concat, slices->front().axis, slices->front().first, slices->front().length)};
  } else if (const std::optional<std::int64_t> axis = axis_of(node, 0); axis && node.op == Op::Split) {
    Dim first = 0;
    for (const Dim& size : split_sizes(node).value_or(Shape()))
      parts.push_back(operand_at(*concat, *axis, std::exchange(first, first + size), size));
  } else if (const std::optional<Ints> index = ints_in(node.optional_input(1)); axis && index && index->size() == 1) {
    const Value* row = operand_at(
        *concat, *axis, index->front() < 0 ? (*node.input(0).shape())[*axis] + index->front() : index->front(), 1);
    parts = {row != nullptr ? emit_reshaped(rw, *row, *node.output().shape()) : nullptr};
  }
  return parts.empty() || std::ranges::count(parts, nullptr) > 0 ? Outcome::no_match : rw.replace(node, parts);
}

}  // namespace

std::vector<Rule> concat_rules() {
  return {
      {{"remove-empty-operands", "a Concat drops the operands that are always empty"},
       {Op::Concat},
       remove_empty_operands},
      {{"merge-concats", "a Concat of a Concat on the same axis becomes one"}, {Op::Concat}, merge_concats},
      {{"rejoin-split", "a Concat of all the pieces of a Split reads the whole"}, {Op::Concat}, rejoin_split},
      {{"pick-from-concat", "a Slice, Split or Gather that undoes a Concat reads its operands"},
       {Op::Slice, Op::Split, Op::Gather},
       pick_from_concat},
  };
}

}  // namespace onnxsmith
