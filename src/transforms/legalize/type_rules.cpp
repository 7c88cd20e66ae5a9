// Whole numbers move to a type that the target has, where their ranges prove that safe.

#include <algorithm>
#include <cmath>

#include "infer/exact_types.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "transforms/legalize/legal_rules.h"

namespace onnxsmith {
namespace {

// Such a Cast stays, and splits the graph as much as the node did.
bool splits_graph(const Value& cast, const Rewriter& rw) {
  const Value& operand = cast.producer()->input(0);
  return operand.producer() != nullptr && operand.producer()->op != Op::Cast && !operand.contents &&
         rw.violates(*cast.producer(), about::kType);
}

Outcome compute_in_supported_type(const Node& node, Rewriter& rw) {
  const DType from = data_type_of(node);
  // An Identity that is still here is needed for a name, and would come back.
  if (node.op == Op::Identity || !is_integer_or_bool(from) || !rw.violates(node, about::kType))
    return Outcome::no_match;
  // TensorRT 8 casts uint8 to floats only.
  const std::array order =
      bit_width(from) > 16 ? std::array{DType::int32, DType::float32} : std::array{DType::float32, DType::int32};
  const auto to = std::ranges::find_if(order, [&](DType dtype) {
    return dtype != from && rw.constraints()->has_kernel(node, from, dtype) && computes_alike_in(node, dtype);
  });
  if (to == order.end()) return rw.decline("no type that the target has provably holds the numbers");

  Operands inputs = operands_of(node);
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!is_data_input(node, slot)) continue;
    inputs[slot] = &emit_cast(rw, node.input(slot), *to);
    if (splits_graph(*inputs[slot], rw)) return rw.decline("the target cannot cast an operand");
  }
  const Node& moved = rw.emit_node(node.op, inputs, node.attributes, node.outputs().size());
  if (moved.op == Op::Other || rw.violates(moved, about::kType)) return Outcome::no_match;
  Operands results(moved.outputs().begin(), moved.outputs().end());
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (is_data_output(node, slot)) results[slot] = &emit_cast(rw, *results[slot], from);
  }
  return rw.replace(node, results);
}

Outcome skip_unsupported_cast(const Node& node, Rewriter& rw) {
  const DType to = node.output().dtype();
  const Node* inner = node.input(0).producer_if(Op::Cast);
  if (inner == nullptr || !rw.violates(*inner, about::kType)) return Outcome::no_match;
  // Either the first Cast changes nothing, or both truncate alike.
  const ValueRange& range = range_of(inner->input(0));
  const ValueRange truncated{std::trunc(range.low), std::trunc(range.high), true};
  const bool is_same = is_integer(to) && is_integer(node.input(0).dtype())
                           ? fits(truncated, to) && fits(truncated, node.input(0).dtype())
                           : fits(range, node.input(0).dtype()) && (is_float(to) || to == DType::boolean);
  return is_same ? rw.replace(node, emit_cast(rw, inner->input(0), to)) : Outcome::no_match;
}

}  // namespace

std::vector<Rule> type_rules() {
  return {
      {legalizing(
           "skip-unsupported-cast",
           "a Cast goes round an earlier one that the target dislikes, where ranges prove that it changes nothing"),
       {Op::Cast},
       skip_unsupported_cast},
      {legalizing("compute-in-supported-type",
                  "a node on integers works in int32 or float32, where ranges prove that nothing changes"),
       every_op(), compute_in_supported_type},
  };
}

}  // namespace onnxsmith
