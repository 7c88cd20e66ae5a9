// Slice, Split and Gather.

#include <algorithm>

#include "base/checked.h"
#include "ops/slice.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/reshaping.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

constexpr size_t kMostReaders = 64;

// With constant bounds, and without the axes that it takes whole.
std::optional<std::vector<SlicedAxis>> constant_slices(const Node* node) {
  auto slices = node != nullptr && node->op == Op::Slice ? sliced_axes(*node) : std::nullopt;
  if (!slices) return std::nullopt;
  std::erase_if(*slices,
                [&](const SlicedAxis& slice) { return slice.is_whole((*node->input(0).shape())[slice.axis]); });
  const auto is_constant = [](const SlicedAxis& slice) {
    return slice.start.constant() && slice.end.constant() && slice.step != 0;
  };
  return std::ranges::all_of(*slices, is_constant) ? slices : std::nullopt;
}

SliceSpec spec_of(const SlicedAxis& slice) {
  return {slice.axis, *slice.start.constant(), *slice.end.constant(), slice.step};
}

// Two slices of one axis as one. It needs the positions, which clamping hides on a dynamic axis.
std::optional<SliceSpec> composed(const SlicedAxis& inner, const SlicedAxis& outer) {
  const std::optional<std::int64_t> start = (inner.first + outer.first * inner.step).constant();
  const std::optional<std::int64_t> step = checked_multiply(inner.step, outer.step);
  const std::optional<std::int64_t> last =
      start && step ? (Dim(*start) + (outer.length - 1) * *step).constant() : std::nullopt;
  if (!last || !inner.length.constant() || outer.length == 0) return std::nullopt;
  return SliceSpec{inner.axis, *start, *step > 0 ? *last + 1 : *last > 0 ? *last - 1 : INT64_MIN, *step};
}

// Slice(Slice(x)) -> Slice(x).
Outcome merge_slices(const Node& node, Rewriter& rw) {
  const Node* inner = node.input(0).producer_if(Op::Slice);
  const std::vector<Use>& uses = node.input(0).uses();
  // It pays only if the inner one goes, once its other readers have done the same.
  if (inner == nullptr || uses.size() > kMostReaders ||
      !std::ranges::all_of(uses, [](const Use& use) { return use.node->op == Op::Slice; }))
    return Outcome::no_match;
  const auto first = constant_slices(inner);
  const auto second = constant_slices(&node);
  if (!first || !second || second->empty()) return Outcome::no_match;
  std::vector<SliceSpec> specs(first->size());
  std::ranges::transform(*first, specs.begin(), spec_of);
  for (const SlicedAxis& slice : *second) {
    const auto earlier = std::ranges::find(*first, slice.axis, &SlicedAxis::axis);
    const std::optional<SliceSpec> spec = earlier != first->end() ? composed(*earlier, slice) : spec_of(slice);
    if (!spec) return rw.decline("both slice one dynamic axis");
    (earlier != first->end() ? specs[earlier - first->begin()] : specs.emplace_back()) = *spec;
  }
  return rw.replace(node, emit_slice(rw, inner->input(0), specs));
}

// The one axis that a Slice cuts, if it cuts a run of known position from it.
std::optional<SlicedAxis> single_run(const Node* node) {
  const auto slices = constant_slices(node);
  const bool is_run = slices && slices->size() == 1 && slices->front().step == 1 && slices->front().first.constant() &&
                      slices->front().length.constant() > 0;
  return is_run ? std::optional(slices->front()) : std::nullopt;
}

// Slices that cover an axis between them -> Split.
Outcome slices_to_split(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const std::optional<SlicedAxis> own =
      x.uses().size() <= kMostReaders && x.constant() == nullptr ? single_run(&node) : std::nullopt;
  if (!own || own->first != 0 || !(*x.shape())[own->axis].constant()) return Outcome::no_match;
  Operands pieces{&node.output()};
  Ints sizes{*own->length.constant()};
  for (Dim covered = own->length; covered != (*x.shape())[own->axis];) {
    const auto next = std::ranges::find_if(x.uses(), [&](const Use& use) {
      const std::optional<SlicedAxis> run =
          use.slot == 0 && &use.node->graph() == &node.graph() ? single_run(use.node) : std::nullopt;
      return run && run->axis == own->axis && run->first == covered;
    });
    if (next == x.uses().end()) return rw.decline("the Slices leave a gap");
    pieces.push_back(&next->node->output());
    sizes.push_back(*single_run(next->node)->length.constant());
    covered = covered + sizes.back();
  }
  // Runtimes have Split for fewer types than Slice.
  if (pieces.size() < 2 || !(is_float(x.dtype()) || x.dtype() == DType::int64 || x.dtype() == DType::int32))
    return Outcome::no_match;
  const Node& split = emit_split(rw, x, own->axis, sizes);
  return rw.replace_values(pieces, {split.outputs().begin(), split.outputs().end()});
}

// Whether a reshape drops this axis of size 1, and does nothing else.
bool drops_axis(const Node* node, const Value& input, std::int64_t axis) {
  if (node == nullptr || !is_reshaping(node->op) || &node->input(0) != &input || input.shape() == nullptr ||
      (*input.shape())[axis] != 1)
    return false;
  Shape shape = *input.shape();
  shape.erase(shape.begin() + axis);
  return node->output().type.shape == shape;
}

const Value& emit_row(Rewriter& rw, const Value& x, std::int64_t axis, std::int64_t index) {
  return rw.emit(Op::Gather, {&x, &rw.constant(Tensor::from_ints(DType::int64, {}, Ints{index}), "index")},
                 {{"axis", axis}});
}

// Squeeze(Slice(x, i, i + 1)) -> Gather(x, i).
Outcome squeezed_slice_to_gather(const Node& node, Rewriter& rw) {
  const Node* slice = sole_producer(node.input(0), Op::Slice);
  const std::optional<SlicedAxis> run = single_run(slice);
  if (!run || !drops_axis(&node, node.input(0), run->axis)) return Outcome::no_match;
  return rw.replace(node, emit_row(rw, slice->input(0), run->axis, *run->first.constant()));
}

// A Split into single rows, each of them squeezed -> a Gather for each.
Outcome squeezed_split_to_gathers(const Node& node, Rewriter& rw) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  if (!axis || split_sizes(node) != Shape(node.outputs().size(), 1)) return Outcome::no_match;
  Operands rows;
  for (const Value* piece : node.outputs()) {
    const Node* reader = piece->sole_reader();
    const bool is_squeezed = drops_axis(reader, *piece, *axis) && &reader->graph() == &node.graph();
    if (!is_squeezed && !piece->uses().empty()) return rw.decline("a piece is read as it is");
    rows.push_back(is_squeezed ? &reader->output() : nullptr);
  }
  Operands gathers(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] != nullptr) gathers[i] = &emit_row(rw, node.input(0), *axis, static_cast<std::int64_t>(i));
  }
  return rw.replace_values(rows, gathers);
}

// Reshape(Gather(x, constant)) -> Gather(x, reshaped constant), where only the dims of the indices change.
Outcome reshape_gather_indices(const Node& node, Rewriter& rw) {
  const Node* gather = sole_producer(node.input(0), Op::Gather);
  const Tensor* indices = gather != nullptr && (gather->input(1).has_one_use() || scalar_in(&gather->input(1)))
                              ? gather->input(1).constant()
                              : nullptr;
  if (indices == nullptr) return Outcome::no_match;
  const std::optional<std::int64_t> axis = axis_of(*gather, 0);
  const Shape* result = node.output().shape();
  if (!axis || result == nullptr || result->size() + 1 < gather->input(0).shape()->size()) return Outcome::no_match;
  Shape expected = *gather->input(0).shape();
  const std::optional<Ints> dims = to_ints(std::span(*result).subspan(*axis, result->size() + 1 - expected.size()));
  if (!dims || element_count(*dims) != indices->count()) return Outcome::no_match;
  expected.insert(expected.erase(expected.begin() + *axis), dims->begin(), dims->end());
  if (expected != *result) return Outcome::no_match;
  return rw.replace(node, rw.emit_like(*gather, {&gather->input(0),
                                                 &rw.constant(indices->reshaped(*dims), gather->input(1).name())}));
}

// Gather(x, 0) -> x reshaped, where the axis has one element.
Outcome gather_to_squeeze(const Node& node, Rewriter& rw) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  const std::optional<Ints> indices = ints_in(&node.input(1));
  if (!axis || (*node.input(0).shape())[*axis] != 1 || (indices != Ints{0} && indices != Ints{-1}) ||
      node.output().shape() == nullptr)
    return Outcome::no_match;
  const Value* result = emit_reshaped(rw, node.input(0), *node.output().shape());
  return result != nullptr ? rw.replace(node, *result) : Outcome::no_match;
}

}  // namespace

std::vector<Rule> slice_rules() {
  return {
      {{"merge-slices", "successive Slices become one"}, {Op::Slice}, merge_slices},
      {{"slices-to-split", "Slices that cover an axis between them become a Split"}, {Op::Slice}, slices_to_split},
      {{"squeezed-slice-to-gather", "a Slice of one row and its Squeeze become a Gather"},
       reshaping_ops(),
       squeezed_slice_to_gather},
      {{"squeezed-split-to-gathers", "a Split into single rows and their Squeezes become Gathers"},
       {Op::Split},
       squeezed_split_to_gathers},
      {{"reshape-gather-indices", "a reshape of a Gather goes into its constant indices"},
       reshaping_ops(),
       reshape_gather_indices},
      {{"gather-to-squeeze", "a Gather of the only row becomes a Squeeze, which merges with other reshapes"},
       {Op::Gather},
       gather_to_squeeze},
  };
}

}  // namespace onnxsmith
