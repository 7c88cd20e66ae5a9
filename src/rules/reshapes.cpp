// Chains of Reshape, Flatten, Squeeze and Unsqueeze, and their computed targets.

#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "rules/reshaping.h"
#include "rules/rules.h"

namespace onnxsmith {
namespace {

// Reshape(x, computed) -> Reshape(x, constant), with 0 for a dim that stays and -1 for one more.
Outcome fold_reshape_target(const Node& node, Rewriter& rw) {
  if (node.input(1).constant() != nullptr || node.output().shape() == nullptr) return Outcome::no_match;
  const Value* result = emit_reshaped(rw, node.input(0), *node.output().shape());
  return result != nullptr ? rw.replace(node, *result) : rw.decline("0 and -1 cannot spell the target");
}

// Whether the target means the same whatever the input's shape is. A 0 would copy a dim from the wrong tensor.
bool has_self_contained_target(const Node& node) {
  if (node.op != Op::Reshape) return false;
  if (node.integer("allowzero", 0) != 0) return true;
  const std::optional<Shape> target = dims_in(&node.input(1));
  return target && std::ranges::all_of(*target, [](const Dim& dim) { return dim.is_known() && dim != 0; });
}

// Two nodes that only reshape -> one, or none.
Outcome merge_reshapes(const Node& node, Rewriter& rw) {
  const Node* inner = node.input(0).producer();
  if (inner == nullptr || !only_reshapes(node) || !only_reshapes(*inner)) return Outcome::no_match;
  const Value& x = inner->input(0);
  if (provably_same_shape(x, node.output())) return rw.replace(node, x);
  // Otherwise it pays only if the inner node goes, or may go once its other readers have done the same.
  const std::vector<Use>& uses = node.input(0).uses();
  constexpr size_t kMostReaders = 16;
  if (uses.size() > kMostReaders ||
      !std::ranges::all_of(uses, [](const Use& use) { return use.slot == 0 && only_reshapes(*use.node); }))
    return Outcome::no_match;
  if (node.output().shape() != nullptr) {
    if (const Value* result = emit_reshaped(rw, x, *node.output().shape())) return rw.replace(node, *result);
  }
  if (!has_self_contained_target(node)) return rw.decline("the target depends on the shape in between");
  return rw.replace(node, rw.emit_like(node, {&x, &node.input(1)}));
}

// The operand that gives an elementwise node its shape, if all the others hold one number.
const Value* only_tensor_operand(const Node& node) {
  if (!is_elementwise(node.op)) return nullptr;
  const Value* found = nullptr;
  for (const Value* input : node.inputs()) {
    if (input == nullptr || input == found || input->rank() == 0) continue;
    if (found != nullptr) return nullptr;
    found = input;
  }
  return found;
}

// Reshape(f(Reshape(x))) -> Reshape(f(x)), for a few elementwise steps f, or f(x) alone if that has the shape.
Outcome merge_reshapes_around(const Node& node, Rewriter& rw) {
  constexpr size_t kMostSteps = 8;
  if (!only_reshapes(node) || node.output().shape() == nullptr) return Outcome::no_match;
  std::vector<const Node*> steps;
  const Value* value = &node.input(0);
  while (value->has_one_use() && value->producer() != nullptr && steps.size() < kMostSteps &&
         only_tensor_operand(*value->producer()) != nullptr) {
    steps.push_back(value->producer());
    value = only_tensor_operand(*steps.back());
  }
  if (steps.empty() || value->producer() == nullptr || !only_reshapes(*value->producer())) return Outcome::no_match;
  const Value* result = &value->producer()->input(0);
  const bool comes_back = provably_same_shape(*result, node.output());
  if (!comes_back && !value->has_one_use()) return Outcome::no_match;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Operands operands = operands_of(**step);
    std::ranges::replace(operands, only_tensor_operand(**step), result);
    result = &rw.emit_like(**step, operands);
  }
  if (!comes_back) result = emit_reshaped(rw, *result, *node.output().shape());
  return result != nullptr ? rw.replace(node, *result) : Outcome::no_match;
}

// f(Unsqueeze(x, leading axes), y) -> f(x, y), where y has the rank anyway.
Outcome remove_needless_unsqueeze(const Node& node, Rewriter& rw) {
  for (size_t slot = 0; slot < 2 && node.inputs().size() == 2 && node.op != Op::PRelu && rw.opset() >= 8; ++slot) {
    const Value& wide = node.input(slot);
    if (!wide.has_one_use() || wide.producer() == nullptr || !only_reshapes(*wide.producer())) continue;
    const Value& x = wide.producer()->input(0);
    if (x.shape() == nullptr || wide.rank() <= x.rank() || node.input(1 - slot).rank() < wide.rank()) continue;
    Shape padded = *x.shape();
    padded.insert(padded.begin(), *wide.rank() - *x.rank(), 1);
    if (padded == *wide.shape()) return rw.replace(node, rw.emit_like(node, with_operand(node, slot, &x)));
  }
  return Outcome::no_match;
}

}  // namespace

std::vector<Rule> reshape_rules() {
  const std::vector<Op> roots{Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze, Op::Transpose};
  return {
      {{"merge-reshapes", "successive Reshape, Flatten, Squeeze and Unsqueeze become one, or none"},
       roots,
       merge_reshapes},
      {{"fold-reshape-target", "a computed Reshape target becomes a constant, with 0 and -1 for dynamic dims"},
       {Op::Reshape},
       fold_reshape_target},
      {{"merge-reshapes-around", "reshapes before and after elementwise steps become one, or none"},
       roots,
       merge_reshapes_around},
      {{"remove-needless-unsqueeze", "leading dims of 1 are left to broadcasting"},
       broadcasting_ops(),
       remove_needless_unsqueeze},
  };
}

}  // namespace onnxsmith
