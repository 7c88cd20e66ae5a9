#include "targets/opset_ceiling.h"

#include "infer/exact_types.h"
#include "ops/schema.h"
#include "targets/codes.h"

namespace onnxsmith {

bool OpsetCeiling::has_kernel(const Node& node, DType /*from*/, DType to) const {
  const Schema* earlier = find_schema(node.op, opset_);
  for (size_t slot = 0; earlier != nullptr && slot < node.inputs().size(); ++slot) {
    if (is_data_input(node, slot))
      return to == DType::undefined || earlier->input(slot) == nullptr || earlier->input(slot)->accepts(to);
  }
  return earlier != nullptr;
}

std::vector<Violation> OpsetCeiling::violations(const Node& node) const {
  constexpr std::int64_t kNewModesSince = 19;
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
  if (!has_kernel(node, {}, data_type_of(node))) add(about::kType);
  for (const Attribute& attribute : node.attributes) {
    if (earlier->attribute(attribute.name) == nullptr && !node.schema->is_default(attribute))
      add(node.schema->attribute(attribute.name)->name);
  }
  for (size_t slot = earlier->inputs.size(); slot < node.inputs().size(); ++slot) {
    const Value* input = node.inputs()[slot];
    const bool is_pad_axes = node.op == Op::Pad && slot == 3;
    if (input == nullptr || earlier->input(slot) != nullptr || (input->constant() != nullptr && !is_pad_axes)) continue;
    add(about::kInput);
    found.back().wanted_constant = input;
  }
  if (opset_ < kNewModesSince && node.op == Op::Pad && node.text("mode", "") == "wrap") add("mode");
  if (opset_ < kNewModesSince && node.text("coordinate_transformation_mode", "") == "half_pixel_symmetric")
    add("coordinate_transformation_mode");
  return found;
}

}  // namespace onnxsmith
