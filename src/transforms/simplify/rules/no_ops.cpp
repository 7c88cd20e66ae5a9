// Nodes that give back their input.

#include <algorithm>

#include "ops/operands.h"
#include "ops/purity.h"
#include "ops/slice.h"
#include "ops/window.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// Identity(x) -> x. Before an output, the producer of x takes the output's name.
Outcome remove_identity(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const Value& y = node.output();
  // If it has to stay, its other readers can still read x.
  const bool has_other_readers = std::ranges::any_of(y.uses(), [](const Use& use) { return !use.node->is_result(); });
  if (y.is_output() && !node.graph().can_become_output(x) && !has_other_readers)
    return rw.decline("the output needs a node of its own");
  return rw.replace(node, x);
}

// Dropout(x) -> x, outside training. The mask is then all true.
Outcome remove_dropout(const Node& node, Rewriter& rw) {
  if (purity_of(node) != Purity::pure) return rw.decline("it may be in training mode");
  const Value& x = node.input(0);
  const Value* mask = node.optional_output(1);
  if (mask == nullptr || mask->uses().empty()) return rw.replace(node, x);
  // Before opset 12 runtimes leave the mask false. For a dynamic shape it would take two nodes to make.
  const std::optional<Ints> shape = rw.opset() >= 12 ? static_shape(x) : std::nullopt;
  if (!shape) return rw.decline("the mask is read");
  const Tensor truth = Tensor::from_ints(DType::boolean, {1}, Ints{1});
  return rw.replace(node, {&x, &rw.emit(Op::ConstantOfShape, {&rw.list(*shape, "shape")}, {{"value", truth}})});
}

bool repeats_once(const Node& node) {
  const std::optional<Ints> factors = ints_in(&node.input(1));
  return factors && *factors == Ints(factors->size(), 1) && node.input(0).rank() >= std::ssize(*factors);
}

// Reshape, Flatten, Squeeze, Expand or Tile to the shape that x has -> x.
Outcome remove_no_op_reshape(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const bool keeps_list = node.op == Op::Reshape && x.rank() == 1 && node.output().rank() == 1;
  const bool keeps_all = (node.op == Op::Expand || node.op == Op::Tile) && repeats_once(node);
  return keeps_list || keeps_all || provably_same_shape(x, node.output()) ? rw.replace(node, x) : Outcome::no_match;
}

// An equal shape is not enough: a step of -1 keeps it too.
Outcome remove_no_op_slice(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const auto slices = sliced_axes(node);
  if (slices &&
      std::ranges::all_of(*slices, [&](const SlicedAxis& slice) { return slice.is_whole((*x.shape())[slice.axis]); })) {
    return rw.replace(node, x);
  }
  // Whatever the rank is.
  const std::optional<Ints> starts = listed_ints(node, "starts", 1);
  const size_t count = starts ? starts->size() : 0;
  const bool takes_all = starts == Ints(count, 0) && listed_ints(node, "ends", 2) == Ints(count, INT64_MAX) &&
                         listed_ints(node, "", 4, Ints(count, 1)) == Ints(count, 1);
  return takes_all ? rw.replace(node, x) : Outcome::no_match;
}

Outcome remove_no_op_pad(const Node& node, Rewriter& rw) {
  const std::optional<Ints> pads = listed_ints(node, "pads", 1);
  return pads && *pads == Ints(pads->size(), 0) ? rw.replace(node, node.input(0)) : Outcome::no_match;
}

// Concat, Sum, Mean, Min or Max of one input, or a Split into one piece.
Outcome remove_single_operand(const Node& node, Rewriter& rw) {
  const size_t count = node.op == Op::Split ? node.outputs().size() : node.inputs().size();
  return count == 1 ? rw.replace(node, node.input(0)) : Outcome::no_match;
}

// x + 0, x - 0, x * 1, x / 1, Pow(x, 1), x and true, x or false -> x. Adding 0 would have turned -0 into 0.
Outcome remove_neutral_operand(const Node& node, Rewriter& rw) {
  const double neutral = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Or ? 0 : 1;
  const auto operands = constant_operand(node);
  if (!operands || !is_filled_with(operands->constant, neutral)) return Outcome::no_match;
  if (!broadcasts_into(operands->constant, operands->variable))
    return rw.decline("the constant may broadcast the other operand");
  return rw.replace(node, operands->variable);
}

// Where(true, a, b) -> a, Where(false, a, b) -> b, Where(c, a, a) -> a.
Outcome remove_no_op_where(const Node& node, Rewriter& rw) {
  const bool takes_first = &node.input(1) == &node.input(2) || is_filled_with(node.input(0), 1);
  if (!takes_first && !is_filled_with(node.input(0), 0)) return Outcome::no_match;
  const Value& chosen = node.input(takes_first ? 1 : 2);
  return provably_same_shape(chosen, node.output()) ? rw.replace(node, chosen)
                                                    : rw.decline("the other operands may broadcast the chosen one");
}

// A window of one element, moved one at a time.
Outcome remove_no_op_pool(const Node& node, Rewriter& rw) {
  const std::optional<Window> window = window_of(node);
  const bool is_no_op = window && window->kernel == Ints(window->rank(), 1) && window->strides == window->kernel &&
                        window->pads == Ints(2 * window->rank(), 0);
  return is_no_op ? rw.replace(node, node.input(0)) : Outcome::no_match;
}

// A scale such as 1.01 can keep the shape and still move the samples, and so can the shifted modes.
Outcome remove_no_op_resize(const Node& node, Rewriter& rw) {
  if (!provably_same_shape(node.input(0), node.output())) return Outcome::no_match;
  const Value* scales = node.optional_input(node.inputs().size() == 2 ? 1 : 2);
  const bool has_scale_one = node.optional_input(3) != nullptr || (scales != nullptr && is_filled_with(*scales, 1));
  if (!has_scale_one || node.text("coordinate_transformation_mode", "").starts_with("tf_"))
    return rw.decline("it may still move the samples");
  return rw.replace(node, node.input(0));
}

// Gather of 0, 1, ... n-1 -> x. ScatterND over all rows, in order -> the updates.
Outcome remove_no_op_indexing(const Node& node, Rewriter& rw) {
  const bool gathers = node.op == Op::Gather;
  const Value& result = node.input(gathers ? 0 : 2);
  const Value& indices = node.input(1);
  if (!provably_same_shape(result, node.output()) || indices.rank() != (gathers ? 1 : 2)) return Outcome::no_match;
  const std::optional<Ints> order = gathers || indices.shape()->back() == 1 ? ints_in(&indices) : std::nullopt;
  if (!order || *order != all_axes(std::ssize(*order))) return Outcome::no_match;
  if (node.text("reduction", "none") != "none") return rw.decline("it combines the updates with the data");
  return rw.replace(node, result);
}

Outcome remove_zero_bias(const Node& node, Rewriter& rw) {
  const Value* bias = node.optional_input(2);
  if (bias == nullptr || !is_filled_with(*bias, 0)) return Outcome::no_match;
  return rw.replace(node, rw.emit_like(node, with_operand(node, 2, nullptr)));
}

}  // namespace

std::vector<Rule> no_op_rules() {
  return {
      {{"remove-identity", "Identity goes; before an output, its producer takes the output's name"},
       {Op::Identity},
       remove_identity},
      {{"remove-dropout", "a Dropout that is not in training mode goes"}, {Op::Dropout}, remove_dropout},
      {{"remove-no-op-reshape", "a Reshape, Flatten, Squeeze, Expand or Tile that keeps the shape goes"},
       {Op::Reshape, Op::Flatten, Op::Squeeze, Op::Expand, Op::Tile},
       remove_no_op_reshape},
      {{"remove-no-op-slice", "a Slice of everything goes"}, {Op::Slice}, remove_no_op_slice},
      {{"remove-no-op-pad", "a Pad by nothing goes"}, {Op::Pad}, remove_no_op_pad},
      {{"remove-single-operand", "a Concat, Sum, Mean, Min or Max of one input, or a Split into one piece, goes"},
       {Op::Concat, Op::Sum, Op::Mean, Op::Min, Op::Max, Op::Split},
       remove_single_operand},
      {.info = {"remove-neutral-operand", "x + 0, x * 1 and the like become x", Fidelity::rounding},
       .roots = {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Pow, Op::And, Op::Or},
       .apply = remove_neutral_operand,
       .changes_only_signs_of_zeros = true},
      {{"remove-no-op-where", "a Where that always picks one operand goes"}, {Op::Where}, remove_no_op_where},
      {{"remove-no-op-pool", "a pool over single elements goes"}, {Op::MaxPool, Op::AveragePool}, remove_no_op_pool},
      {{"remove-no-op-resize", "a Resize by 1 goes"}, {Op::Resize}, remove_no_op_resize},
      {{"remove-no-op-indexing", "a Gather or ScatterND of every row, in order, goes"},
       {Op::Gather, Op::ScatterND},
       remove_no_op_indexing},
      {.info = {"remove-zero-bias", "a bias of zeros goes from a Conv, ConvTranspose or Gemm", Fidelity::rounding},
       .roots = {Op::Conv, Op::ConvTranspose, Op::Gemm},
       .apply = remove_zero_bias,
       .changes_only_signs_of_zeros = true},
  };
}

}  // namespace onnxsmith
