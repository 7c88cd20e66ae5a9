#include "transforms/opset/legacy_forms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "ops/operands.h"
#include "rewrite/node_edits.h"

namespace onnxsmith {
namespace {

// So that the operand's first axis meets that axis of the first input.
std::string_view align_operand(Node& node, std::int64_t axis) {
  const std::optional<std::int64_t> first = normal_axis(axis, node.input(0).rank());
  const std::optional<std::int64_t> rank = node.input(1).rank();
  if (rank && product(*node.input(1).shape()) == 1) return {};
  if (!first || !rank || *first + *rank > *node.input(0).rank())
    return "it broadcasts along an axis, and a rank is unknown";
  Ints added(*node.input(0).rank() - *first - *rank);
  std::iota(added.begin(), added.end(), *rank);
  if (added.empty()) return {};
  Node& widened =
      node.graph().add_node(Op::Unsqueeze, std::array{&node.input(1)}, {{"axes", added}}, node.name + "_", &node);
  node.set_input(1, &widened.output());
  return {};
}

std::string_view broadcast_to_7(Node& node) {
  const std::optional<std::int64_t> axis = node.integer("broadcast", 0) != 0 ? node.integer("axis") : std::nullopt;
  drop(node, "broadcast");
  drop(node, "axis");
  return axis ? align_operand(node, *axis) : "";
}

void rename_attribute(Node& node, std::string_view old_name, const char* name) {
  for (Attribute& attribute : node.attributes) {
    if (attribute.name == old_name) attribute.name = name;
  }
}

// Its operands were floats, like its data.
std::optional<Ints> whole_numbers_in(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->constant() : nullptr;
  if (tensor == nullptr || !is_arithmetic(tensor->dtype())) return std::nullopt;
  Ints numbers;
  for (const double number : tensor->doubles()) {
    if (!(std::abs(number) < 1e15) || number != std::trunc(number)) return std::nullopt;
    numbers.push_back(std::llround(number));
  }
  return numbers;
}

std::string_view split_to_2(Node& node) {
  if (node.optional_input(1) == nullptr) return {};
  const std::optional<Ints> sizes = whole_numbers_in(&node.input(1));
  if (!sizes) return "its sizes are not constant";
  set(node, {"split", *sizes});
  node.keep_inputs(1);
  return {};
}

std::string_view tile_to_6(Node& node) {
  const Ints count = whole_numbers_in(node.optional_input(1)).value_or(Ints());
  const std::optional<Ints> axes = normal_axes(whole_numbers_in(node.optional_input(2)), node.input(0).rank());
  if (count.size() != 1 || !axes || axes->size() != 1) return "its count or its axis is not constant";
  Ints repeats(*node.input(0).rank(), 1);
  repeats[axes->front()] = count.front();
  node.keep_inputs(1);
  set_constant(node, 1, Tensor::list(repeats), "repeats");
  return {};
}

std::string_view norm_order_to_2(Node& node) {
  const float order = node.real("p", 2);
  if (!(std::abs(order) < 1e6F) || order != std::trunc(order)) return "its p is not a whole number";
  set(node, {"p", static_cast<std::int64_t>(order)});
  return {};
}

std::string_view cast_to_6(Node& node) {
  const DType dtype = dtype_from_name(lower_case(node.text("to", "")));
  if (dtype == DType::undefined) return "it casts to an unknown type";
  set(node, {"to", dtype});
  return {};
}

std::string_view reshape_to_5(Node& node) {
  if (node.integers("shape") == nullptr) return "it has no shape";
  set_constant(node, 1, Tensor::list(*node.integers("shape")), "shape");
  drop(node, "shape");
  return {};
}

void upsample_to_7(Node& node) {
  Attribute scales("scales", 1.0F);
  scales.kind = AttributeKind::reals;
  scales.floats = {1, 1, node.real("height_scale", 1), node.real("width_scale", 1)};
  node.attributes = {scales, {"mode", std::string(node.text("mode", "nearest") == "nearest" ? "nearest" : "linear")}};
}

}  // namespace

std::string_view raise_legacy_form(Node& node, std::int64_t from) {
  const Op op = op_from_name(node.op_type);
  const bool is_test = node.integer("is_test", 0) != 0;
  for (const std::string_view name : {"consumed_inputs", "is_test", "output_sequence"}) drop(node, name);
  switch (op) {
    case Op::Add:
    case Op::And:
    case Op::Div:
    case Op::Equal:
    case Op::Greater:
    case Op::Less:
    case Op::Mul:
    case Op::Or:
    case Op::Pow:
    case Op::Sub:
    case Op::Xor: return broadcast_to_7(node);
    case Op::Cast: return from < 6 ? cast_to_6(node) : "";
    case Op::Dropout: return is_test ? "" : "it is in training mode, as it lacks is_test";
    case Op::GlobalLpPool:
    case Op::LpPool: return from < 2 ? norm_order_to_2(node) : "";
    // A list of slopes had one for each channel.
    case Op::PRelu: return node.input(1).rank() == 1 && node.input(0).rank() != 1 ? align_operand(node, 1) : "";
    case Op::Reshape: return from < 5 ? reshape_to_5(node) : "";
    case Op::Split: return split_to_2(node);
    case Op::Tile: return from < 6 ? tile_to_6(node) : "";
    case Op::Concat: set(node, {"axis", node.integer("axis", 1)}); break;
    case Op::Gemm: drop(node, "broadcast"); break;
    case Op::Pad: rename_attribute(node, "paddings", "pads"); break;
    case Op::Selu:
      if (from < 6) node.attributes = {{"alpha", node.real("alpha", 1.6732F)}, {"gamma", node.real("gamma", 1.0507F)}};
      break;
    case Op::Upsample: upsample_to_7(node); break;
    default: break;
  }
  return {};
}

}  // namespace onnxsmith
