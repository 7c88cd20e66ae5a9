// The experimental operators that ONNX dropped at opset 10.

#include <algorithm>

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

Exprs expand_retired_activation(const Node& node) {
  const Expr x = node.input(0);
  const std::string& type = node.op_type;
  if (type == "Scale") return {x * node.real("scale", 1)};
  if (type == "Affine") return {x * node.real("alpha", 1) + node.real("beta", 0)};
  if (node.attribute("alpha") == nullptr || node.attribute("beta") == nullptr) return {};
  return {call(type == "ScaledTanh" ? Op::Tanh : Op::Softplus, {x * node.real("beta", 1)}) * node.real("alpha", 1)};
}

Exprs expand_image_scaler(const Node& node) {
  const Expr scaled = Expr(node.input(0)) * node.real("scale", 1);
  const Attribute* bias = node.attribute("bias");
  if (bias == nullptr || bias->floats.empty()) return {scaled};
  const std::vector<double> shifts(bias->floats.begin(), bias->floats.end());
  return {scaled + stored(Tensor::from_doubles(node.input(0).dtype(), {std::ssize(shifts), 1, 1}, shifts))};
}

// The border is left, top, right and bottom. A `scale` is the height and width of what stays.
Exprs expand_crop(const Node& node) {
  const Ints* border = node.integers("border");
  const Ints* size = node.integers("scale");
  if (border == nullptr || border->size() != 4 || (size != nullptr && size->size() != 2)) return {};
  std::vector<SliceSpec> slices;
  for (const std::int64_t axis : {0, 1}) {
    const std::int64_t start = (*border)[1 - axis];
    const std::int64_t trimmed = (*border)[3 - axis];
    const std::int64_t length = size != nullptr ? (*size)[axis] : 0;
    if (std::min({start, trimmed, length}) < 0 || std::max(start, length) > INT32_MAX) return {};
    slices.push_back({axis + 2, start, size != nullptr ? start + length : trimmed > 0 ? -trimmed : INT64_MAX});
  }
  return {Expr::deferred([&node, slices](Rewriter& rw) -> Expr { return emit_slice(rw, node.input(0), slices); })};
}

Exprs expand_dynamic_slice(const Node& node) { return {call(Op::Slice, input_exprs(node))}; }

// The runtime has dropped this one too, so it has no schema.
Exprs expand_constant_fill(const Node& node) {
  const DType dtype = dtype_from_code(node.integer("dtype", 1));
  const Ints* fixed = node.integers("shape");
  const Value* input = node.optional_input(0);
  if (!is_arithmetic(dtype) || node.outputs().size() != 1 || (input == nullptr) == (fixed == nullptr)) return {};
  Exprs shape{input == nullptr                         ? int_list(*fixed)
              : node.integer("input_as_shape", 0) != 0 ? cast(input, DType::int64)
                                                       : call(Op::Shape, {input})};
  if (const Ints* extra = node.integers("extra_shape")) shape.push_back(int_list(*extra));
  return {call(Op::Expand, {scalar(dtype, node.real("value", 0)), sizes(shape)})};
}

}  // namespace

Expansions retired_expansions() {
  return {
      {"Affine ParametricSoftplus Scale ScaledTanh", expand_retired_activation, Fidelity::rounding},
      {"ImageScaler", expand_image_scaler, Fidelity::rounding},
      {"Crop", expand_crop},
      {"DynamicSlice", expand_dynamic_slice},
      {"ConstantFill", expand_constant_fill},
  };
}

}  // namespace onnxsmith
