#include "targets/opset_ceiling.h"

#include <algorithm>

#include "infer/exact_types.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/resolve.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "ops/window.h"
#include "targets/codes.h"

namespace onnxsmith {

namespace {

bool has_one_scale(const Node& node) {
  return node.input(1).shape() != nullptr && product(*node.input(1).shape()) == 1;
}

// What the node has that came with a later opset, though the schemas do not show it. Empty if there is nothing.
std::string_view later_meaning(const Node& node, std::int64_t opset) {
  const auto before = [&](std::int64_t since, bool is_used, std::string_view subject) {
    return is_used && opset < since && node.graph().opset() >= since ? subject : "";
  };
  switch (node.op) {
    case Op::Slice: {
      const Ints steps = listed_ints(node, "", 4, Ints()).value_or(Ints());
      return before(10, steps != Ints(steps.size(), 1), about::kInput);
    }
    case Op::QuantizeLinear:
    case Op::DequantizeLinear: return before(13, !has_one_scale(node), about::kLayout);
    case Op::Pad: return before(19, node.text("mode", "") == "wrap", "mode");
    case Op::Resize:
      if (opset < 11 && !has_form_before_11(node)) return before(11, true, "mode");
      return before(19, node.text("coordinate_transformation_mode", "") == "half_pixel_symmetric",
                    "coordinate_transformation_mode");
    case Op::AveragePool:
      if (may_average_overhang(node) && opset < 19) return before(19, true, "ceil_mode");
      [[fallthrough]];
    case Op::LpPool:
    case Op::MaxPool: return before(22, !has_settled_windows(node), "ceil_mode");
    case Op::GridSample: return before(20, node.input(0).rank() != 4, about::kLayout);
    case Op::Mod: return before(28, is_float(node.input(0).dtype()) && node.integer("fmod", 0) == 0, "fmod");
    case Op::Gemm: return before(29, !multiplies_matrices(node), about::kOperator);
    case Op::HammingWindow: return before(29, !has_early_hamming_coefficients(node), about::kOperator);
    case Op::MeanVarianceNormalization: return before(29, true, about::kOperator);
    default: return "";
  }
}

// Lowering drops these, as they have no effect.
bool is_idle(const Node& node, const Attribute& attribute) {
  const bool quantizes = node.op == Op::QuantizeLinear || node.op == Op::DequantizeLinear;
  if (attribute.name == "dilations") return attribute.ints == Ints(attribute.ints.size(), 1);
  return node.schema->is_default(attribute) || attribute.name == "saturate" ||
         (quantizes && attribute.name == "axis" && has_one_scale(node));
}

}  // namespace

bool OpsetCeiling::has_kernel(const Node& node, DType /*from*/, DType to) const {
  const Schema* earlier = find_schema(node.op, opset_);
  for (size_t slot = 0; earlier != nullptr && slot < node.inputs().size(); ++slot) {
    if (is_data_input(node, slot))
      return to == DType::undefined || earlier->input(slot) == nullptr || earlier->input(slot)->accepts(to);
  }
  return earlier != nullptr;
}

std::vector<Violation> OpsetCeiling::violations(const Node& node) const {
  const Schema* earlier = node.op != Op::Other ? find_schema(node.op, opset_) : nullptr;
  std::vector<Violation> found;
  const auto add = [&](std::string_view subject) {
    found.push_back({code::kUnsupportedVersion, Severity::error, subject});
  };
  if (node.op == Op::Other || node.op == Op::Constant || earlier == node.schema) return found;
  if (earlier == nullptr) {
    add(about::kOperator);
    return found;
  }
  if (!has_kernel(node, {}, data_type_of(node)) || type_violation(node, *earlier)) add(about::kType);
  for (const Attribute& attribute : node.attributes) {
    if (earlier->attribute(attribute.name) == nullptr && !is_idle(node, attribute))
      add(node.schema->attribute(attribute.name)->name);
  }
  for (size_t slot = earlier->inputs.size(); slot < node.inputs().size(); ++slot) {
    const Value* input = node.inputs()[slot];
    const bool is_pad_axes = node.op == Op::Pad && slot == 3;
    if (input == nullptr || earlier->input(slot) != nullptr || (input->constant() != nullptr && !is_pad_axes)) continue;
    add(about::kInput);
    found.back().wanted_constant = input;
  }
  if (const std::string_view subject = later_meaning(node, opset_); !subject.empty()) add(subject);
  return found;
}

}  // namespace onnxsmith
