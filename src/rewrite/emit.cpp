#include "rewrite/emit.h"

#include <algorithm>
#include <cmath>

#include "ops/schema.h"

namespace onnxsmith {
namespace {

bool takes_attribute(const Rewriter& rw, Op op, std::string_view name) {
  const Schema* schema = find_schema(op, rw.opset());
  return schema != nullptr && schema->attribute(name) != nullptr;
}

}  // namespace

const Value& emit_with_axes(Rewriter& rw, Op op, const Value& x, const Ints& axes, std::vector<Attribute> attributes) {
  if (!takes_attribute(rw, op, "axes")) return rw.emit(op, {&x, &rw.list(axes, "axes")}, std::move(attributes));
  attributes.emplace_back("axes", axes);
  return rw.emit(op, {&x}, std::move(attributes));
}

const Value& emit_slice(Rewriter& rw, const Value& x, const std::vector<SliceSpec>& slices) {
  const auto column = [&](std::int64_t SliceSpec::* member) {
    Ints numbers(slices.size());
    std::ranges::transform(slices, numbers.begin(), member);
    return numbers;
  };
  const Ints starts = column(&SliceSpec::start);
  const Ints ends = column(&SliceSpec::end);
  const Ints axes = column(&SliceSpec::axis);
  const Ints steps = column(&SliceSpec::step);
  const bool has_steps = steps != Ints(steps.size(), 1);
  // With steps the old form is left invalid, so the rewriter turns it down.
  if (takes_attribute(rw, Op::Slice, "starts") && !has_steps)
    return rw.emit(Op::Slice, {&x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  return rw.emit(Op::Slice, {&x, &rw.list(starts, "starts"), &rw.list(ends, "ends"), &rw.list(axes, "axes"),
                             has_steps ? &rw.list(steps, "steps") : nullptr});
}

const Node& emit_split(Rewriter& rw, const Value& x, std::int64_t axis, const Ints& sizes) {
  if (takes_attribute(rw, Op::Split, "split"))
    return rw.emit_node(Op::Split, {&x}, {{"axis", axis}, {"split", sizes}}, sizes.size());
  return rw.emit_node(Op::Split, {&x, &rw.list(sizes, "split")}, {{"axis", axis}}, sizes.size());
}

const Value& emit_clip(Rewriter& rw, const Value& x, ClipBounds bounds) {
  if (bounds.low == 0 && std::isinf(bounds.high) && is_float(x.dtype())) return rw.emit(Op::Relu, {&x});
  const bool by_attribute = takes_attribute(rw, Op::Clip, "min");
  Operands inputs{&x};
  std::vector<Attribute> attributes;
  for (const auto& [name, bound] : {std::pair("min", bounds.low), std::pair("max", bounds.high)}) {
    if (by_attribute && std::isfinite(bound)) attributes.emplace_back(name, static_cast<float>(bound));
    if (!by_attribute) inputs.push_back(std::isfinite(bound) ? &emit_scalar(rw, x.dtype(), bound) : nullptr);
  }
  return rw.emit(Op::Clip, inputs, std::move(attributes));
}

const Value& emit_pad_like(Rewriter& rw, const Node& original, const Value& x, const Ints& pads) {
  if (takes_attribute(rw, Op::Pad, "pads")) return rw.emit_like(original, {&x}, {{"pads", pads}});
  return rw.emit_like(original, {&x, &rw.list(pads, "pads"), original.optional_input(2)});
}

const Value& emit_scalar(Rewriter& rw, DType dtype, double number) {
  return rw.constant(Tensor::from_doubles(dtype, {}, {&number, 1}), "scalar");
}

const Value& emit_cast(Rewriter& rw, const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : rw.emit(Op::Cast, {&x}, {{"to", dtype}});
}

Operands with_operand(const Node& node, size_t slot, const Value* operand) {
  Operands operands = operands_of(node);
  operands.resize(std::max(operands.size(), slot + 1));
  operands[slot] = operand;
  return operands;
}

}  // namespace onnxsmith
