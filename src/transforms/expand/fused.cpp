// The runtime's fused normalizations, activations and products.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "infer/runtime_shapes.h"
#include "ir/limits.h"
#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

Expr gelu(const Expr& x, bool approximates) {
  return Expr::deferred([=](Rewriter& rw) {
    if (find_schema(Op::Gelu, rw.opset()) != nullptr)
      return call(Op::Gelu, {x}, approximates ? Attributes{{"approximate", std::string("tanh")}} : Attributes());
    const double steepness = std::sqrt(2 / std::numbers::pi);
    const Expr curve = approximates ? call(Op::Tanh, {(x + x * x * x * 0.044715) * steepness})
                                    : call(Op::Erf, {x / std::numbers::sqrt2});
    return x * 0.5 * (curve + 1);
  });
}

Exprs expand_gelu(const Node& node) {
  return {gelu(plus_any(node.input(0), node.optional_input(1)), node.op_type == "FastGelu")};
}

Exprs expand_quick_gelu(const Node& node) {
  const Expr x = node.input(0);
  return {x * call(Op::Sigmoid, {x * node.real("alpha", 1.702F)})};
}

Exprs expand_split_gelu(const Node& node) {
  const std::optional<std::int64_t> width = length_of(&node.input(1));
  if (!width) return {};
  const Expr x = Expr(node.input(0)) + node.input(1);
  return {slice(x, 2, 0, *width / 2) * gelu(slice(x, 2, *width / 2, *width), false)};
}

Exprs expand_bias_add(const Node& node) { return {Expr(node.input(0)) + node.input(1) + node.input(2)}; }

// `x` is in at least float32, and so is the result.
Expr standardized(const Expr& x, const Ints& axes, float epsilon, bool centres) {
  const Expr centred = centres ? x - reduce(Op::ReduceMean, x, axes, true) : x;
  return centred / call(Op::Sqrt, {reduce(Op::ReduceMean, call(Op::Pow, {centred, 2}), axes, true) + epsilon});
}

// Over the last axis. The shift may be omitted.
Expr layer_normalization(const Expr& x, DType dtype, const Expr& scale, const Expr& shift, float epsilon) {
  return Expr::deferred([=](Rewriter& rw) {
    if (rw.can_emit(Op::LayerNormalization, dtype))
      return call(Op::LayerNormalization, {x, scale, shift}, {{"epsilon", epsilon}});
    return plus_any(standardized(x, {x.emit(rw)->rank().value_or(0) - 1}, epsilon, true) * scale, shift);
  });
}

Exprs expand_early_normalization(const Node& node) {
  const Value& x = node.input(0);
  std::int64_t axis = node.integer("axis", -1);
  if (axis >= 0 && x.rank()) axis -= *x.rank();
  if (node.op != Op::Other || axis >= 0 || axis < -std::int64_t{kMaxRank}) return {};
  Ints axes = all_axes(-axis);
  for (std::int64_t& each : axes) each += x.rank().value_or(0) + axis;
  const Expr normal =
      standardized(cast(x, wide_type_of(x)), axes, node.real("epsilon", 1e-5F), node.op_type == "LayerNormalization");
  // The runtime also takes a scale that is flat, or that broadcasts.
  if (axes.size() > 1 && node.input(1).rank() != std::ssize(axes)) return {};
  return {plus_any(cast(normal, node.input(1).dtype()) * node.input(1), node.optional_input(2))};
}

Exprs expand_skip_normalization(const Node& node) {
  const Value& x = node.input(0);
  const bool is_simplified = node.op_type == "SkipSimplifiedLayerNormalization";
  const float epsilon = node.real("epsilon", 1e-12F);
  const DType wide = wide_type_of(x);
  const auto operand = [&](size_t slot) { return cast(node.optional_input(slot), wide); };
  const Expr sum = plus_any(operand(0) + operand(1), operand(is_simplified ? 3 : 4));
  const Expr result = is_simplified ? standardized(sum, {x.rank().value_or(0) - 1}, epsilon, false) * operand(2)
                                    : layer_normalization(sum, wide, operand(2), operand(3), epsilon);
  return {cast(result, x.dtype()), Expr(), Expr(), cast(sum, x.dtype())};
}

Exprs expand_embedding(const Node& node) {
  const Expr ids = node.input(0);
  const Expr positions = node.optional_input(8) != nullptr ? Expr(node.input(8)) : count_up(dim_of(ids, 1));
  const DType dtype = node.input(2).dtype();
  const DType wide = wide_type_of(node.input(2));
  const auto rows = [&](size_t table, const Expr& indices) { return cast(gather(node.input(table), indices), wide); };
  Expr sum = rows(2, ids) + rows(3, positions);
  if (node.optional_input(1) != nullptr && node.optional_input(4) != nullptr) sum = sum + rows(4, node.input(1));
  const Expr lengths = node.optional_input(7) != nullptr
                           ? reduce(Op::ReduceSum, cast(equal(node.input(7), 1), DType::int32), {1}, false)
                           : call(Op::Expand, {scalar(DType::int32, 0), dim_of(ids, 0)});
  const Expr result = layer_normalization(sum, wide, cast(node.input(5), wide), cast(node.input(6), wide),
                                          node.real("epsilon", 1e-12F));
  return {cast(result, dtype), lengths, cast(sum, dtype)};
}

Exprs expand_group_norm(const Node& node) {
  const Value& x = node.input(0);
  const std::int64_t groups = node.integer("groups", 0);
  const bool is_last = node.integer("channels_last", 1) != 0;
  if (x.rank() != 4 || groups < 1) return {};
  const DType wide = wide_type_of(x);
  const Expr image = cast(is_last ? transpose(x, {0, 3, 1, 2}) : x, wide);
  const Expr normal = standardized(reshape(image, {0, groups, -1}), {2}, node.real("epsilon", 1e-5F), true);
  Expr y = reshape(normal, {call(Op::Shape, {image})}) * along(cast(node.input(1), wide), 1, 4) +
           along(cast(node.input(2), wide), 1, 4);
  if (node.integer("activation", 0) != 0) y = y * call(Op::Sigmoid, {y});
  return {cast(is_last ? transpose(y, {0, 2, 3, 1}) : y, x.dtype())};
}

// Omitted for an activation that is not known.
Expr activated(const Expr& x, const Node& node) {
  constexpr std::array kKnown{Op::Elu,     Op::HardSigmoid, Op::LeakyRelu, Op::Relu, Op::Selu,
                              Op::Sigmoid, Op::Softplus,    Op::Softsign,  Op::Tanh, Op::ThresholdedRelu};
  if (node.attribute("activation") == nullptr) return x;
  const Op op = op_from_name(node.text("activation", ""));
  if (std::ranges::count(kKnown, op) == 0) return {};
  Attributes settings;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (node.attribute("activation_" + name) != nullptr)
      settings.emplace_back(name, node.real("activation_" + name, 0));
  }
  return call(op, {x}, settings);
}

Exprs expand_fused_gemm(const Node& node) {
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& each) { return each.name.starts_with("activation"); });
  Exprs operands = input_exprs(node);
  operands.resize(3);
  if (operands[2].is_omitted() && node.graph().opset() < 11) operands[2] = 0;
  return {activated(call(Op::Gemm, operands, attributes), node)};
}

Exprs expand_fused_matmul(const Node& node) {
  if (!has_clear_operand_order(node)) return {};
  Exprs operands = input_exprs(node);
  for (const size_t slot : {0, 1}) {
    if (is_fused_operand_turned(node, slot))
      operands[slot] = transpose(operands[slot], fused_operand_order(node, slot, *node.input(slot).rank()));
  }
  const Expr result = call(Op::MatMul, {operands[0], operands[1]});
  if (node.op_type == "GemmFastGelu") return {gelu(plus_any(result, node.optional_input(2)), true)};
  const float alpha = node.real("alpha", 1);
  return {activated(alpha == 1 ? result : result * alpha, node)};
}

}  // namespace

Expansions fused_expansions() {
  return {
      {"com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu", expand_gelu, Fidelity::rounding},
      {"com.microsoft.QuickGelu", expand_quick_gelu, Fidelity::rounding},
      {"com.microsoft.BiasSplitGelu", expand_split_gelu, Fidelity::rounding},
      {"com.microsoft.BiasAdd", expand_bias_add, Fidelity::rounding},
      {"LayerNormalization SimplifiedLayerNormalization", expand_early_normalization, Fidelity::rounding},
      {"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization", expand_skip_normalization,
       Fidelity::rounding},
      {"com.microsoft.EmbedLayerNormalization", expand_embedding, Fidelity::rounding},
      {"com.microsoft.GroupNorm", expand_group_norm, Fidelity::rounding},
      {"com.microsoft.FusedGemm", expand_fused_gemm, Fidelity::rounding},
      {"com.microsoft.FusedMatMul com.microsoft.FusedMatMulActivation com.microsoft.GemmFastGelu "
       "com.microsoft.TransposeMatMul",
       expand_fused_matmul, Fidelity::rounding},
  };
}

}  // namespace onnxsmith
