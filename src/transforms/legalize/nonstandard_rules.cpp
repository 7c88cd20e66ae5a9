// Operators outside today's standard, in standard ones.

#include "rewrite/emit.h"
#include "transforms/legalize/expand_fused.h"
#include "transforms/legalize/legal_rules.h"

namespace onnxsmith {
namespace {

const Value& scale_and_shift(Rewriter& rw, const Value& x, float scale, const Value& shift) {
  return rw.emit(Op::Add, {&rw.emit(Op::Mul, {&x, &emit_scalar(rw, x.dtype(), scale)}), &shift});
}

// The border is left, top, right and bottom. A `scale` is the height and width of what stays.
Outcome expand_crop(const Node& node, Rewriter& rw) {
  const Ints* border = node.integers("border");
  const Ints* size = node.integers("scale");
  if (border == nullptr || border->size() != 4 || (size != nullptr && size->size() != 2)) return Outcome::no_match;
  std::vector<SliceSpec> slices;
  for (const size_t axis : {0, 1}) {
    const std::int64_t start = (*border)[1 - axis];
    const std::int64_t trimmed = (*border)[3 - axis];
    const std::int64_t length = size != nullptr ? (*size)[axis] : 0;
    if (std::min({start, trimmed, length}) < 0 || std::max(start, length) > INT32_MAX) return Outcome::no_match;
    slices.push_back({static_cast<std::int64_t>(axis) + 2, start,
                      size != nullptr ? start + length
                      : trimmed > 0   ? -trimmed
                                      : INT64_MAX});
  }
  return rw.replace(node, emit_slice(rw, node.input(0), slices));
}

Outcome expand_retired_operator(const Node& node, Rewriter& rw) {
  const bool is_plain = node.domain.empty() && node.function == nullptr && node.inputs().size() == 1 &&
                        node.optional_input(0) != nullptr && node.outputs().size() == 1;
  if (!is_plain || rw.constraints() == nullptr || rw.opset() < 7 || !is_float(node.input(0).dtype()))
    return Outcome::no_match;
  const Value& x = node.input(0);
  if (node.op_type == "Crop") return expand_crop(node, rw);
  if (node.op_type == "Affine")
    return rw.replace(node,
                      scale_and_shift(rw, x, node.real("alpha", 1), emit_scalar(rw, x.dtype(), node.real("beta", 0))));
  const Attribute* bias = node.attribute("bias");
  if (node.op_type != "ImageScaler" || bias == nullptr || bias->floats.empty()) return Outcome::no_match;
  const std::vector<double> shifts(bias->floats.begin(), bias->floats.end());
  return rw.replace(
      node, scale_and_shift(rw, x, node.real("scale", 1),
                            rw.constant(Tensor::from_doubles(x.dtype(), {std::ssize(shifts), 1, 1}, shifts), "bias")));
}

Outcome expand_lacking_fused_convolution(const Node& node, Rewriter& rw) {
  return rw.violates(node, about::kOperator) ? expand_fused_convolution(node, rw) : Outcome::no_match;
}

}  // namespace

std::vector<Rule> nonstandard_rules() {
  return {
      {kExpandFusedConv, {Op::Other}, expand_lacking_fused_convolution},
      {legalizing("expand-retired-operator", "for any target, Affine, Crop and ImageScaler become standard operators",
                  Fidelity::rounding),
       {Op::Other},
       expand_retired_operator},
  };
}

}  // namespace onnxsmith
