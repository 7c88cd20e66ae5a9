// Operators that the target lacks, in ones that it has.

#include <algorithm>
#include <cfloat>

#include "infer/value_range.h"
#include "ir/limits.h"
#include "ops/data_flow.h"
#include "ops/definition.h"
#include "ops/operands.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "transforms/legalize/legal_rules.h"
#include "transforms/opset/definition.h"

namespace onnxsmith {
namespace {

const Value& reduced(Rewriter& rw, Op op, const Value& x, const Ints& axes) { return emit_with_axes(rw, op, x, axes); }

// Squares of 16-bit floats overflow.
DType working_type(const Value& x) { return is_half(x.dtype()) ? DType::float32 : x.dtype(); }

// The standard's function takes the variance as E[x^2] - E[x]^2, which cancels badly, and flattens the input.
Outcome expand_layer_normalization(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kOperator) && !rw.violates(node, about::kOutputs)) return Outcome::no_match;
  const Value& input = node.input(0);
  std::int64_t axis = node.integer("axis", -1);
  if (axis >= 0 && input.rank()) axis -= *input.rank();
  if (axis >= 0 || axis < -std::int64_t{kMaxRank} || !is_float(input.dtype()))
    return rw.decline("the rank or the type is unknown");
  Ints axes = all_axes(-axis);
  for (std::int64_t& each : axes) each += axis;

  const Value& x = emit_cast(rw, input, working_type(input));
  const Value& mean = reduced(rw, Op::ReduceMean, x, axes);
  const Value& centred = rw.emit(Op::Sub, {&x, &mean});
  const Value& variance =
      reduced(rw, Op::ReduceMean, rw.emit(Op::Pow, {&centred, &emit_scalar(rw, x.dtype(), 2)}), axes);
  const Value& deviation =
      rw.emit(Op::Sqrt, {&rw.emit(Op::Add, {&variance, &emit_scalar(rw, x.dtype(), node.real("epsilon", 1e-5F))})});
  const Value* y =
      &rw.emit(Op::Mul, {&emit_cast(rw, rw.emit(Op::Div, {&centred, &deviation}), input.dtype()), &node.input(1)});
  if (const Value* bias = node.optional_input(2)) y = &rw.emit(Op::Add, {y, bias});
  const DType stash = dtype_from_code(node.integer("stash_type", 1));
  if (node.outputs().size() == 1) return rw.replace(node, *y);
  return rw.replace(
      node, Operands{y, &emit_cast(rw, mean, stash), &emit_cast(rw, rw.emit(Op::Reciprocal, {&deviation}), stash)});
}

// Each group is one instance.
Outcome expand_group_normalization(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const std::int64_t groups = node.integer("num_groups", 0);
  if (!rw.violates(node, about::kOperator) || groups <= 0 || groups > 1 << 20) return Outcome::no_match;
  if (x.rank().value_or(0) < 3 || !is_float(x.dtype())) return rw.decline("the rank or the type is unknown");
  const auto filled = [&](std::int64_t number) {
    return &rw.constant(Tensor::from_ints(x.dtype(), {groups}, Ints(groups, number)));
  };
  const Value& grouped = rw.emit(Op::Reshape, {&x, &rw.list({0, groups, -1}, "shape")});
  const Value& normal =
      rw.emit(Op::InstanceNormalization, {&grouped, filled(1), filled(0)}, {{"epsilon", node.real("epsilon", 1e-5F)}});
  Ints spatial = all_axes(*x.rank() - 1);
  spatial.erase(spatial.begin());
  const Value& scaled = rw.emit(Op::Mul, {&rw.emit(Op::Reshape, {&normal, &rw.emit(Op::Shape, {&x})}),
                                          &emit_with_axes(rw, Op::Unsqueeze, node.input(1), spatial)});
  return rw.replace(node, rw.emit(Op::Add, {&scaled, &emit_with_axes(rw, Op::Unsqueeze, node.input(2), spatial)}));
}

// Only an infinity lies beyond the largest number.
Outcome expand_is_inf(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const bool positive = node.integer("detect_positive", 1) != 0;
  const bool negative = node.integer("detect_negative", 1) != 0;
  const bool is_lacking = rw.violates(node, about::kOperator) || rw.violates(node, about::kType);
  if (!is_lacking || !is_float(x.dtype()) || !(positive || negative)) return Outcome::no_match;
  const Value& signed_x = positive && negative ? rw.emit(Op::Abs, {&x}) : positive ? x : rw.emit(Op::Neg, {&x});
  return rw.replace(node, rw.emit(Op::Greater, {&signed_x, &emit_scalar(rw, x.dtype(), largest_finite(x.dtype()))}));
}

// log(sum(exp(x - m))) + m, where m is the maximum, kept finite so that infinities give no NaN.
Outcome shift_log_sum_exp(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  if (!rw.violates(node, about::kOperator) || !is_float(x.dtype())) return Outcome::no_match;
  const Ints axes = reduced_axes(node).value_or(Ints());
  if (axes.empty()) return rw.decline("the axes are unknown");
  const double largest = std::min<double>(largest_finite(x.dtype()), FLT_MAX);
  const Value& shift = emit_clip(rw, reduced(rw, Op::ReduceMax, x, axes), {-largest, largest});
  const Value& total = reduced(rw, Op::ReduceSum, rw.emit(Op::Exp, {&rw.emit(Op::Sub, {&x, &shift})}), axes);
  const Value& result = rw.emit(Op::Add, {&rw.emit(Op::Log, {&total}), &shift});
  return rw.replace(node, node.integer("keepdims", 1) != 0 ? result : emit_with_axes(rw, Op::Squeeze, result, axes));
}

bool lacks(const Constraints& constraints, const Node& node) {
  return std::ranges::any_of(constraints.violations(node), [](const Violation& violation) {
    return violation.about == about::kOperator || violation.about == about::kType || violation.about == about::kOutputs;
  });
}

// Null unless the target takes all that is left of it after simplification, itself or spelled out in turn.
std::unique_ptr<Model> acceptable_definition(const Node& node, const Constraints& constraints) {
  std::unique_ptr<Model> definition = definition_of(node, true);
  if (!definition) return nullptr;
  for (const Node& part : definition->graph().nodes()) {
    if (part.op == Op::Other) return nullptr;
  }
  // What an earlier opset lacks of it is spelled out in turn.
  if (constraints.opset_ceiling() < node.graph().opset()) return definition;
  for (const Node* part : nodes_on_data(definition->graph())) {
    const bool goes =
        part->op == Op::Identity || part->op == Op::CastLike || (part->op == Op::Sum && part->inputs().size() <= 2);
    if (!goes && lacks(constraints, *part) && !acceptable_definition(*part, constraints)) return nullptr;
  }
  return definition;
}

// ONNX Runtime gives zeros for a row that a mask fills with the lowest float. The definition does so only for -inf.
const Value* as_runtime_reads(const Value& mask, Rewriter& rw) {
  if (mask.dtype() != DType::float32 || range_of(mask).low > -FLT_MAX) return &mask;
  const Value& is_lowest = rw.emit(Op::Equal, {&mask, &emit_scalar(rw, DType::float32, -FLT_MAX)});
  return &rw.emit(Op::Where, {&is_lowest, &emit_scalar(rw, DType::float32, -INFINITY), &mask});
}

Outcome expand_definition(const Node& node, Rewriter& rw) {
  if (rw.constraints() == nullptr || !has_definition(node) || node.graph().in_function() ||
      !lacks(*rw.constraints(), node))
    return Outcome::no_match;
  const std::unique_ptr<Model> definition = acceptable_definition(node, *rw.constraints());
  if (!definition) return rw.decline("the target lacks part of the definition too");
  Operands arguments = operands_of(node);
  if (node.op == Op::Attention && node.optional_input(3) != nullptr) arguments[3] = as_runtime_reads(node.input(3), rw);
  std::erase(arguments, nullptr);
  Operands outputs(node.outputs().begin(), node.outputs().end());
  std::erase(outputs, nullptr);
  return rw.replace_values(outputs, rw.emit_body(definition->graph(), arguments));
}

Outcome sum_to_adds(const Node& node, Rewriter& rw) {
  if (!rw.violates(node, about::kOperator)) return Outcome::no_match;
  const Value* total = &node.input(0);
  for (const Value* input : std::span(node.inputs()).subspan(1)) total = &rw.emit(Op::Add, {total, input});
  return rw.replace(node, *total);
}

}  // namespace

std::vector<Rule> expansion_rules() {
  std::vector<Op> defined = every_op();
  // Their own rules do better than their definitions.
  std::erase_if(defined, [](Op op) {
    return op == Op::LayerNormalization || op == Op::GroupNormalization || op == Op::ReduceLogSumExp ||
           op == Op::CastLike;
  });
  return {
      {legalizing("expand-layer-normalization", "a LayerNormalization is spelled out, in at least float32",
                  Fidelity::rounding),
       {Op::LayerNormalization},
       expand_layer_normalization},
      {legalizing("expand-group-normalization", "a GroupNormalization becomes an InstanceNormalization",
                  Fidelity::rounding),
       {Op::GroupNormalization},
       expand_group_normalization},
      {legalizing("expand-is-inf", "an IsInf becomes a comparison"), {Op::IsInf}, expand_is_inf},
      {legalizing("shift-log-sum-exp", "a ReduceLogSumExp is spelled out so that it cannot overflow",
                  Fidelity::rounding),
       {Op::ReduceLogSumExp},
       shift_log_sum_exp},
      {legalizing("sum-to-adds", "a Sum becomes Adds"), {Op::Sum}, sum_to_adds},
      {legalizing("expand-definition", "an operator that the target lacks becomes the function that defines it",
                  Fidelity::rounding),
       defined, expand_definition},
  };
}

}  // namespace onnxsmith
