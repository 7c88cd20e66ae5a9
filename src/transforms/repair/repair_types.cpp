#include "transforms/repair/repair_types.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "infer/value_range.h"
#include "ops/resolve.h"
#include "ops/schema.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

// A larger constant gets a Cast node, so that a widened copy does not grow the file.
constexpr std::uint64_t kLargestConvertedConstant = 64;

std::vector<size_t> slots_of_group(const Node& node, int group) {
  std::vector<size_t> slots;
  for (size_t slot = 0; group >= 0 && slot < node.inputs().size(); ++slot) {
    if (node.inputs()[slot] != nullptr && node.schema->input(slot)->group == group) slots.push_back(slot);
  }
  return slots;
}

// The type of a weight, which is known before inference gets to its reader.
DType weight_type(const Value& value) {
  const Node* producer = value.producer_if(Op::Constant);
  const Attribute* held = producer != nullptr ? producer->attribute("value") : nullptr;
  if (held != nullptr) return held->tensors.front().tensor.dtype();
  return value.stored ? value.stored->tensor.dtype() : DType::undefined;
}

// Whether the node, or one that its result reaches in the same type, has weights or a declared output of that type.
bool is_meant_to_be(DType dtype, const Node& start, int start_group) {
  constexpr size_t kNodesAhead = 32;
  std::vector<std::pair<const Node*, int>> reached{{&start, start_group}};
  for (size_t i = 0; i < reached.size() && i < kNodesAhead; ++i) {
    const auto [node, group] = reached[i];
    for (const size_t slot : slots_of_group(*node, group)) {
      if (weight_type(node->input(slot)) == dtype) return true;
    }
    const Value* output = node->optional_output(0);
    if (output == nullptr || group < 0 || node->schema->output(0)->group != group) continue;
    for (const auto [reader, slot] : output->uses()) {
      if (reader->is_result() && reader->graph().output_slots[slot].declared.type.dtype == dtype) return true;
      if (reader->schema != nullptr && reached.size() < kNodesAhead)
        reached.emplace_back(reader, reader->schema->input(slot)->group);
    }
  }
  return false;
}

// Whether no element would become infinite, or zero, in the narrower type.
bool fits_in(DType dtype, const Tensor& tensor) {
  bool fits = true;
  tensor.for_each_chunk([&](std::string_view chunk) {
    for (const double number : decode_doubles(tensor.dtype(), chunk)) {
      const double rounded = rounded_to(dtype, number);
      const bool vanishes = tensor.count() == 1 && rounded == 0 && number != 0;
      fits = fits && !vanishes && std::isinf(rounded) == std::isinf(number);
    }
  });
  return fits;
}

// Before opset 13 it has no bfloat16, and each Cast that was added would call for another. Before 6 it has another
// form.
bool has_cast(const Graph& graph, DType dtype) {
  return graph.opset() >= 6 && opset_has(graph.opset(), Op::Cast, dtype);
}

DType wider_of(DType a, DType b) {
  if (a == b || a == DType::float64) return a;
  return b == DType::float64 ? b : DType::float32;
}

std::optional<Tensor> small_constant_in(DType dtype, const Value& value) {
  if (value.constant() == nullptr || value.constant()->count() > kLargestConvertedConstant) return std::nullopt;
  return is_float(value.dtype()) && is_float(dtype) ? converted(*value.constant(), dtype)
                                                    : cast_elements(*value.constant(), dtype);
}

DType promoted(DType a, DType b) {
  if (a == DType::undefined || a == DType::boolean || a == b) return b;
  if (b == DType::boolean) return a;
  if (is_float(a) || is_float(b)) return !is_float(a) ? b : !is_float(b) ? a : wider_of(a, b);
  if (is_unsigned(a) == is_unsigned(b)) return bit_width(a) > bit_width(b) ? a : b;
  const DType signed_type = is_unsigned(a) ? b : a;
  return bit_width(signed_type) > bit_width(is_unsigned(a) ? a : b) ? signed_type : DType::int64;
}

bool holds(DType dtype, const Value& constant) {
  if (constant.dtype() == dtype) return true;
  if (is_float(dtype) && is_float(constant.dtype())) return fits_in(dtype, *constant.constant());
  return dtype != DType::boolean && fits(range_of(constant), dtype);
}

// Whether the node's result has the group's type, and is an output of this type or goes where no other is taken.
bool is_wanted_in(DType dtype, const Node& node, int group) {
  if (node.optional_output(0) == nullptr || node.schema->output(0)->group != group) return false;
  return std::ranges::any_of(node.output().uses(), [&](const Use& use) {
    if (use.node->is_result()) return use.node->graph().output_slots[use.slot].declared.type.dtype == dtype;
    const Parameter* parameter = use.node->schema != nullptr ? use.node->schema->input(use.slot) : nullptr;
    return parameter != nullptr && parameter->accepts(dtype) && parameter->dtypes.count() <= 2;
  });
}

// The type of a zero point says what the codes mean, so a mismatch there cannot be cast away.
bool is_quantization_type(const Node& node, int group) {
  return std::ranges::any_of(node.schema->inputs, [&](const Parameter& each) {
    return each.group == group && each.name.ends_with("zero_point");
  });
}

}  // namespace

void TypeRepair::repair_inputs(Node& node) {
  if (!type_violation(node)) return;
  restore_float32(node);
  for (const Parameter& parameter : node.schema->inputs) unify_group(node, parameter.group);
  if (!has_cast(node.graph(), DType::int64)) return;
  for (const Parameter& parameter : node.schema->inputs) promote_group(node, parameter.group);
  widen_integers(node);
}

// The type that the result is declared or needed in comes first. Otherwise it is as in PyTorch and NumPy, whose
// exporters leave such nodes: a float wins over an integer, and else the wider type. A constant yields to the computed
// operands where their type holds it, and the results too.
void TypeRepair::promote_group(Node& node, int group) {
  const std::vector<size_t> slots = slots_of_group(node, group);
  DType of_all = DType::undefined;
  DType of_computed = DType::undefined;
  bool is_mixed = false;
  for (const size_t slot : slots) {
    const Value& input = node.input(slot);
    if (!is_arithmetic(input.dtype())) return;
    is_mixed = is_mixed || input.dtype() != node.input(slots.front()).dtype();
    of_all = promoted(of_all, input.dtype());
    if (input.constant() == nullptr) of_computed = promoted(of_computed, input.dtype());
  }
  const auto holds_constants = [&](DType dtype) {
    return std::ranges::all_of(
        slots, [&](size_t slot) { return node.input(slot).constant() == nullptr || holds(dtype, node.input(slot)); });
  };
  const bool calculates =
      node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul || node.op == Op::Div || node.op == Op::Pow;
  const bool holds_results =
      !calculates || is_float(of_computed) || (!is_float(of_all) && bit_width(of_computed) >= 32);
  DType chosen =
      of_computed != DType::undefined && holds_results && holds_constants(of_computed) ? of_computed : of_all;
  for (const size_t slot : slots) {
    const DType dtype = node.input(slot).dtype();
    const bool truncates = !is_float(dtype) && (is_float(of_computed) || (is_float(of_all) && node.op == Op::Div));
    if (is_wanted_in(dtype, node, group) && holds_constants(dtype) && !truncates) chosen = dtype;
  }
  const auto has_half = [&](size_t slot) { return is_half(node.input(slot).dtype()); };
  const auto has_float = [&](size_t slot) { return is_float(node.input(slot).dtype()); };
  // Those are for cast-mixed-floats, which may be switched off.
  if (std::ranges::all_of(slots, has_float) && std::ranges::any_of(slots, has_half)) return;
  if (!is_mixed || !node.schema->input(slots.front())->accepts(chosen) || is_quantization_type(node, group)) return;
  journal_.perform(kCastMixedTypes, node.name, [&] {
    for (const size_t slot : slots) {
      if (node.input(slot).dtype() != chosen) convert_input(node, slot, chosen);
    }
  });
}

// An int32 shape, or a uint8 condition.
void TypeRepair::widen_integers(Node& node) {
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const Value* input = node.inputs()[slot];
    const Parameter& parameter = *node.schema->input(slot);
    if (input == nullptr || !is_integer(input->dtype()) || parameter.accepts(input->dtype())) continue;
    const bool is_result_type = parameter.group >= 0 && parameter.group == node.schema->output(0)->group;
    const bool is_condition = parameter.dtypes.count() == 1 && parameter.accepts(DType::boolean);
    if (!is_condition && (is_result_type || !parameter.accepts(DType::int64) || input->dtype() == DType::uint64))
      continue;
    journal_.perform(kCastMixedTypes, node.name,
                     [&] { convert_input(node, slot, is_condition ? DType::boolean : DType::int64); });
  }
}

void TypeRepair::restore_float32(Node& node) {
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const Value* input = node.inputs()[slot];
    const Parameter& parameter = *node.schema->input(slot);
    if (input == nullptr || !is_half(input->dtype()) || parameter.accepts(input->dtype()) ||
        !parameter.accepts(DType::float32) || !has_cast(node.graph(), input->dtype()))
      continue;
    journal_.perform(kRestoreFloat32, node.name, [&] { convert_input(node, slot, DType::float32); });
  }
}

// Widening loses nothing, so it is the default. Where 16-bit weights or outputs show what was meant, widening would
// spread through the rest of the model, so the stray input is narrowed, unless it is a constant that does not fit.
void TypeRepair::unify_group(Node& node, int group) {
  const std::vector<size_t> slots = slots_of_group(node, group);
  DType wide = DType::undefined;
  DType half = DType::undefined;
  bool is_mixed = false;
  for (const size_t slot : slots) {
    const DType dtype = node.input(slot).dtype();
    if (!is_float(dtype) || !has_cast(node.graph(), dtype)) return;
    is_mixed = is_mixed || (wide != DType::undefined && dtype != wide);
    wide = wide == DType::undefined ? dtype : wider_of(wide, dtype);
    if (is_half(dtype)) half = dtype;
  }
  if (!is_mixed || half == DType::undefined) return;

  const auto can_narrow = [&](size_t slot) {
    const Value& input = node.input(slot);
    return input.dtype() == half || input.constant() == nullptr || fits_in(half, *input.constant());
  };
  const DType chosen = is_meant_to_be(half, node, group) && std::ranges::all_of(slots, can_narrow) ? half : wide;
  journal_.perform(kCastMixedFloats, node.name, [&] {
    for (const size_t slot : slots) {
      if (node.input(slot).dtype() != chosen) convert_input(node, slot, chosen);
    }
  });
}

void TypeRepair::convert_input(Node& reader, size_t slot, DType dtype) {
  Value& value = reader.input(slot);
  Value*& result = conversions_[{value.id(), reader.graph().result().id(), dtype}];
  if (result == nullptr || result->is_erased()) {
    const Node* narrowing = value.producer_if(Op::Cast);
    if (narrowing != nullptr && is_half(value.dtype()) && narrowing->input(0).dtype() == dtype &&
        !reader.schema->input(slot)->accepts(value.dtype())) {
      // Widening cannot restore a scale of 1/3, but here the unrounded one is at hand.
      result = &value.producer()->input(0);
    } else if (std::optional<Tensor> constant = small_constant_in(dtype, value)) {
      result = &add_resolved_constant(reader.graph(), std::move(*constant),
                                      value.name() + "_" + std::string(name_of(dtype)));
    } else {
      result = &add_cast(value, dtype, reader.graph(), &reader);
    }
  }
  reader.set_input(slot, result);
  prune(value);
}

Value& TypeRepair::add_cast(Value& value, DType dtype, Graph& graph, Node* before) {
  Node& cast = add_resolved_node(graph, Op::Cast, std::array{&value}, {{"to", dtype}}, value.name() + "_", before);
  inferrer_.infer_node(cast);
  return cast.output();
}

void TypeRepair::convert_output(Graph& graph, size_t slot, DType dtype) {
  Value& value = *graph.outputs()[slot];
  if (value.dtype() == dtype || !is_float(value.dtype()) || !is_float(dtype) || (graph.is_main() && value.is_input()))
    return;
  if (!has_cast(graph, value.dtype()) || !has_cast(graph, dtype)) return;
  journal_.perform(kCastMixedFloats, value.name(), [&] {
    Value& cast = add_cast(value, dtype, graph, nullptr);
    if (graph.is_main()) Graph::swap_names(value, cast);
    for (size_t each = slot; each < graph.outputs().size(); ++each) {
      if (each == slot || (graph.is_main() && graph.outputs()[each] == &value)) graph.result().set_input(each, &cast);
    }
  });
}

void TypeRepair::repair_outputs(Model& model) {
  for_each_node(model, [&](Node& node) {
    const std::vector<Graph*> bodies = node.subgraphs();
    if (node.op == Op::If && bodies[0]->visible_output_count() == bodies[1]->visible_output_count()) {
      for (size_t slot = 0; slot < bodies[0]->visible_output_count(); ++slot) {
        const DType a = bodies[0]->outputs()[slot]->dtype();
        const DType b = bodies[1]->outputs()[slot]->dtype();
        if (!is_float(a) || !is_float(b)) continue;
        for (Graph* branch : bodies) convert_output(*branch, slot, wider_of(a, b));
      }
    }
    // A carried value keeps the type that it starts with.
    for (size_t slot = 2;
         node.op == Op::Loop && slot < node.inputs().size() && slot <= bodies[0]->visible_output_count(); ++slot) {
      convert_output(*bodies[0], slot - 1, node.input(slot).dtype());
    }
  });
  Graph& graph = model.graph();
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
    const Type& declared = graph.output_slots[slot].declared.type;
    if (declared.is_tensor()) convert_output(graph, slot, declared.dtype);
  }
}

}  // namespace onnxsmith
