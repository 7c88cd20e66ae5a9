// Control flow whose course is known.

#include "ir/model.h"
#include "ops/operands.h"
#include "rewrite/rewriter.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// If(known) -> the branch that it takes.
Outcome inline_if(const Node& node, Rewriter& rw) {
  const std::optional<Ints> condition = ints_in(&node.input(0));
  if (!condition || condition->size() != 1) return Outcome::no_match;
  const Graph& branch = *node.subgraph(condition->front() != 0 ? "then_branch" : "else_branch");
  const bool has_annotations = branch.outputs().size() != branch.visible_output_count();
  // A function cannot hold initializers, nor can a subgraph before IR 4 without changing its inputs.
  const bool takes_initializers =
      node.graph().is_main() || (node.graph().owner() != nullptr && node.graph().model().ir_version >= 4);
  if (!branch.inputs().empty() || branch.outputs().size() != node.outputs().size() || has_annotations ||
      (!takes_initializers && !branch.initializers().empty())) {
    return Outcome::no_match;
  }
  return rw.replace(node, rw.emit_body(branch));
}

// Where(Not(c), a, b) -> Where(c, b, a).
Outcome flip_where(const Node& node, Rewriter& rw) {
  const Node* negation = node.input(0).producer_if(Op::Not);
  if (negation == nullptr) return Outcome::no_match;
  if (!node.input(0).has_one_use()) return rw.decline("the Not would stay");
  return rw.replace(node, rw.emit(Op::Where, {&negation->input(0), &node.input(2), &node.input(1)}));
}

// OptionalGetElement(Optional(x)) -> x, and OptionalHasElement of it -> true, or false without an x.
Outcome unwrap_optional(const Node& node, Rewriter& rw) {
  const Node* wrapper = node.optional_input(0) != nullptr ? node.input(0).producer_if(Op::Optional) : nullptr;
  if (wrapper == nullptr) return Outcome::no_match;
  const Value* content = wrapper->optional_input(0);
  if (node.op == Op::OptionalGetElement) return content != nullptr ? rw.replace(node, *content) : Outcome::no_match;
  return rw.replace(node, rw.constant(Tensor::from_ints(DType::boolean, {}, Ints{content != nullptr ? 1 : 0})));
}

}  // namespace

std::vector<Rule> control_flow_rules() {
  return {
      {{"inline-if", "an If whose condition is known becomes the branch that it takes"}, {Op::If}, inline_if},
      {{"flip-where", "a Where on a negated condition swaps its operands instead"}, {Op::Where}, flip_where},
      {{"unwrap-optional", "an optional that is made and opened in the graph goes"},
       {Op::OptionalGetElement, Op::OptionalHasElement},
       unwrap_optional},
  };
}

}  // namespace onnxsmith
