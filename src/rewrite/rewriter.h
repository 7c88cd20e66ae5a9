#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "rewrite/context.h"
#include "rewrite/decisions.h"
#include "rewrite/rule.h"

namespace onnxsmith {

using Operands = std::vector<const Value*>;

// A rule's only way to change the graph. What it emits is a proposal: replace() commits it if it is valid at the
// model's opset and within the target's limits, keeps types and shapes, and rounds alike wherever a discrete decision
// rests on that. Otherwise it is undone. Output names, scopes, dead nodes and node names are dealt with here.
// Emitting adds uses, so a rule tests its guards first.
class Rewriter {
 public:
  explicit Rewriter(Context& context) : context_(context) {}

  // For the engine. After `applied`, touched() lists the nodes that may now match a rule.
  Outcome attempt(const Rule& rule, Node& root);
  const std::vector<Node*>& touched() const { return touched_; }
  const Decline& last_decline() const { return decline_; }

  std::int64_t opset() const { return root_->graph().opset(); }
  // Whether the opset has the operator for this type of first input.
  bool can_emit(Op op, DType dtype) const;

  const Constraints* constraints() const { return context_.constraints; }
  bool violates(const Node& node, std::string_view about) const {
    return constraints() != nullptr && constraints()->is_violated_by(node, about);
  }

  bool is_lowering_below(std::int64_t opset) const {
    return constraints() != nullptr && constraints()->opset_ceiling() < opset;
  }
  RuntimeFusions runtime_fusions() const { return context_.runtime_fusions; }
  // The nodes that the rule has proposed so far.
  std::span<const Node* const> emitted() const { return new_nodes_; }
  // Takes them back.
  void start_over();

  const Value& emit(Op op, const Operands& inputs, std::vector<Attribute> attributes = {});
  const Node& emit_node(Op op, const Operands& inputs, std::vector<Attribute> attributes, size_t output_count);
  // An operator of com.microsoft.
  const Value& emit_runtime(std::string_view op_type, const Operands& inputs, std::vector<Attribute> attributes = {});
  // The node's operator and attributes, with `changes` set and `dropped` left out, on other inputs.
  const Value& emit_like(const Node& node, const Operands& inputs, std::vector<Attribute> changes = {},
                         std::string_view dropped = {});
  // Copies the nodes of a branch, of the function that the root calls, or of a definition. Returns their outputs.
  // A `call` gives the attributes that the body refers to.
  Operands emit_body(const Graph& body, const Operands& arguments = {}, const Node* call = nullptr);
  const Value& list(const Ints& numbers, std::string_view stem) { return constant(Tensor::list(numbers), stem); }
  const Value& constant(Tensor tensor, std::string_view stem = "value");

  // For a rule that may round, before it replaces: here the results are the very same.
  void note_proved_exact() { is_proved_exact_ = true; }
  // The warning is given if the replacement is made.
  void warn(std::string warning) { warning_ = std::move(warning); }

  Outcome decline(std::string_view reason);
  // Declines, and notes for the report how many nodes an opset with `op` would save.
  Outcome decline_for_opset(Op op, std::int64_t nodes_saved);
  Outcome replace(const Node& node, const Value& replacement) { return replace(node, Operands{&replacement}); }
  // One replacement for each output; a null or missing one is for an output that nothing reads.
  Outcome replace(const Node& node, const Operands& replacements);
  // The same, for outputs of any nodes of the root's graph.
  Outcome replace_values(const Operands& values, const Operands& replacements);
  // Gives the root other inputs, and takes no care of its results.
  Outcome rewire(const Operands& inputs);
  // After a replacement by a body with operators of other domains.
  void import_domains_of(const Graph& body);

 private:
  // Rules see the graph as const; the rewriter is where that ends.
  Value* editable(const Value* value);
  std::vector<Value*> editable(const Operands& operands);
  std::string prefix() const;
  Node& add_node(Op op, std::string_view stem, const Operands& inputs, std::vector<Attribute> attributes,
                 size_t output_count);
  void resolve_and_infer(Node& node, Op op);
  bool is_new(const Value& value) const { return value.id() >= first_new_value_; }
  std::optional<Decline> flaw_in(const Operands& values, const Operands& replacements);
  bool may_tip_decision(const Operands& values);
  void redirect(Value& old, Value& replacement);
  void hand_over_names(const std::vector<Node*>& erased);
  void discard_unused();

  Context& context_;
  const Rule* rule_ = nullptr;
  Node* root_ = nullptr;
  std::int64_t growth_before_ = 0;
  std::uint32_t first_new_value_ = 0;
  std::vector<Node*> new_nodes_;
  std::vector<Value*> new_constants_;
  std::vector<Node*> touched_;
  Decline decline_;
  bool is_invalid_ = false;
  bool is_proved_exact_ = false;
  std::string warning_;
  std::optional<Decisions> decisions_;  // found when a rule first rounds
};

}  // namespace onnxsmith
