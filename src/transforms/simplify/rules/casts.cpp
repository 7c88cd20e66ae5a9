// Casts, and quantization round trips.

#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "tensor/recipes.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

bool holds_every_value_of(DType wide, DType narrow) {
  if (!is_arithmetic(wide) || !is_arithmetic(narrow)) return false;
  if (is_float(narrow)) return is_float(wide) && bit_width(wide) > bit_width(narrow);
  const bool loses_sign = is_integer(narrow) && !is_unsigned(narrow) && is_unsigned(wide);
  return !loses_sign && significant_bits(wide) >= significant_bits(narrow);
}

Outcome remove_no_op_cast(const Node& node, Rewriter& rw) {
  const DType from = node.input(0).dtype();
  return from != DType::undefined && from == node.output().dtype() ? rw.replace(node, node.input(0))
                                                                   : Outcome::no_match;
}

// CastLike(x, y) -> Cast(x), which no longer keeps y alive.
Outcome resolve_cast_like(const Node& node, Rewriter& rw) {
  if (node.input(1).dtype() == DType::undefined) return Outcome::no_match;
  std::vector<Attribute> attributes = node.attributes;
  attributes.emplace_back("to", node.input(1).dtype());
  return rw.replace(node, rw.emit(Op::Cast, {&node.input(0)}, std::move(attributes)));
}

// Cast(Cast(x, A), B) -> Cast(x, B), where A holds every value of x's type.
Outcome merge_casts(const Node& node, Rewriter& rw) {
  const Node* inner = node.input(0).producer_if(Op::Cast);
  const DType to = node.output().dtype();
  if (inner == nullptr || !is_arithmetic(to)) return Outcome::no_match;
  const Value& x = inner->input(0);
  // Out of range, an integer wraps where a float is undefined.
  const bool changes_overflow = is_integer(to) && is_integer(x.dtype()) && is_float(inner->output().dtype()) &&
                                to != x.dtype() && !holds_every_value_of(to, x.dtype());
  if (!holds_every_value_of(inner->output().dtype(), x.dtype()) || changes_overflow)
    return rw.decline("the first Cast may lose information");
  return rw.replace(node, x.dtype() == to ? x : rw.emit_like(node, {&x}));
}

// Cast(ConstantOfShape(s, v)) -> ConstantOfShape(s, Cast(v)).
Outcome cast_fill_value(const Node& node, Rewriter& rw) {
  const Node* fill = sole_producer(node.input(0), Op::ConstantOfShape);
  if (fill == nullptr) return Outcome::no_match;
  const Attribute* attribute = fill->attribute("value");
  const Tensor value =
      attribute != nullptr ? attribute->tensors.front().tensor : Tensor::from_ints(DType::float32, {1}, Ints{0});
  const DType to = node.output().dtype();
  const std::optional<Tensor> result =
      to != DType::bfloat16 && value.count() == 1 ? cast_elements(value, to) : std::nullopt;
  if (!result) return rw.decline("the value does not convert");
  return rw.replace(node, rw.emit(Op::ConstantOfShape, {&fill->input(0)}, {{"value", *result}}));
}

// QuantizeLinear(DequantizeLinear(q)) -> q, with the same scale and zero point. Exact for 8 bits and a float32 scale.
Outcome remove_requantization(const Node& node, Rewriter& rw) {
  const Node* inner = node.input(0).producer_if(Op::DequantizeLinear);
  if (inner == nullptr) return Outcome::no_match;
  const Value& q = inner->input(0);
  const double scale = node.input(1).dtype() == DType::float32 ? scalar_in(&node.input(1)).value_or(0) : 0;
  const auto zero_point = [](const Node& each) {
    return each.optional_input(2) != nullptr ? scalar_in(&each.input(2)) : 0;
  };
  const bool is_same = scale > 1e-30 && scale < 1e30 && scalar_in(&inner->input(1)) == scale && zero_point(node) &&
                       zero_point(node) == zero_point(*inner);
  if (!is_same || inner->output().dtype() != DType::float32 || q.dtype() != node.output().dtype() ||
      !is_integer(q.dtype()) || bit_width(q.dtype()) != 8) {
    return rw.decline("the two do not undo each other");
  }
  return rw.replace(node, q);
}

}  // namespace

std::vector<Rule> cast_rules() {
  return {
      {{"remove-no-op-cast", "a Cast or CastLike to the same type goes"}, {Op::Cast, Op::CastLike}, remove_no_op_cast},
      {{"resolve-cast-like", "a CastLike to a known type becomes a Cast"}, {Op::CastLike}, resolve_cast_like},
      {{"merge-casts", "two Casts become one or none, where the first loses nothing"}, {Op::Cast}, merge_casts},
      {{"cast-fill-value", "a Cast of a ConstantOfShape goes into its value"}, {Op::Cast}, cast_fill_value},
      {{"remove-requantization", "quantizing what was just dequantized, with the same parameters, goes"},
       {Op::QuantizeLinear},
       remove_requantization},
  };
}

}  // namespace onnxsmith
