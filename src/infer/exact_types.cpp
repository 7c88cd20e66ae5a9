#include "infer/exact_types.h"

#include "ops/schema.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

size_t data_slot(const Node& node) { return node.op == Op::Where ? 1 : node.op == Op::OneHot ? 2 : 0; }

bool shares_data_type(const Node& node, const Parameter* parameter) {
  const Parameter* data = node.schema->input(data_slot(node));
  return parameter != nullptr && data != nullptr && parameter->group >= 0 && parameter->group == data->group;
}

// Its results are among its operands, or only tell how those compare.
bool only_selects(const Node& node) {
  switch (node.op) {
    case Op::ArgMax:
    case Op::ArgMin:
    case Op::Clip:
    case Op::Concat:
    case Op::Equal:
    case Op::Greater:
    case Op::GreaterOrEqual:
    case Op::Less:
    case Op::LessOrEqual:
    case Op::Max:
    case Op::MaxPool:
    case Op::Min:
    case Op::NonZero:
    case Op::OneHot:
    case Op::Pad:
    case Op::ReduceMax:
    case Op::ReduceMin:
    case Op::Relu:
    case Op::Trilu:
    case Op::Where: return true;
    case Op::ScatterElements:
    case Op::ScatterND: return node.text("reduction", "none") == "none";
    default: return only_picks(node);
  }
}

bool keeps_numbers_whole(const Node& node, DType from, DType to) {
  switch (node.op) {
    case Op::Abs:
    case Op::Add:
    case Op::CumSum:
    case Op::Mul:
    case Op::Neg:
    case Op::Range:
    case Op::ReduceSum:
    case Op::Sign:
    case Op::Sub:
    case Op::Sum:
    case Op::MatMul:
    case Op::Conv:
    case Op::ConvTranspose: return true;
    case Op::Div:
    case Op::Mod: return is_integer(from) && is_integer(to);
    default: return false;
  }
}

}  // namespace

DType data_type_of(const Node& node) {
  const Value* data = node.optional_input(data_slot(node));
  return data != nullptr ? data->dtype() : DType::undefined;
}

bool is_data_input(const Node& node, size_t slot) {
  return node.optional_input(slot) != nullptr && shares_data_type(node, node.schema->input(slot));
}

bool is_data_output(const Node& node, size_t slot) {
  return node.optional_output(slot) != nullptr && shares_data_type(node, node.schema->output(slot));
}

bool computes_alike_in(const Node& node, DType dtype) {
  const DType from = data_type_of(node);
  const bool selects = only_selects(node);
  if (!selects && !keeps_numbers_whole(node, from, dtype)) return false;
  if (!is_data_input(node, data_slot(node)) || !node.schema->input(data_slot(node))->accepts(dtype)) return false;

  const auto fits_both = [&](const Value& value) {
    return fits(range_of(value), from) && fits(range_of(value), dtype);
  };
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (is_data_input(node, slot) && !fits_both(node.input(slot))) return false;
  }
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    if (!is_data_output(node, slot)) continue;
    // A result that may wrap, and the maximum of nothing, get the whole range of their type.
    const bool is_open = range_of(node.output(slot)) == whole_numbers_of(from);
    const bool may_be_identity = is_reduction(node.op) || node.op == Op::MaxPool;
    if (!fits_both(node.output(slot)) || (is_open && (!selects || may_be_identity))) return false;
  }
  return true;
}

}  // namespace onnxsmith
