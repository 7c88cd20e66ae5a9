#include "rewrite/rewriter.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/clone.h"
#include "ops/resolve.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"

namespace onnxsmith {

Outcome Rewriter::attempt(const Rule& rule, Node& root) {
  rule_ = &rule;
  root_ = &root;
  growth_before_ = root.graph().model().growth();
  first_new_value_ = root.graph().model().value_id_limit();
  is_proved_exact_ = false;
  warning_.clear();
  touched_.clear();
  std::vector<OpsetImport>& imports = context_.model.graph().opsets;
  const size_t import_count = imports.size();
  const Outcome outcome = rule.apply(root, *this);
  if (outcome != Outcome::applied) imports.resize(import_count);
  start_over();
  return outcome;
}

void Rewriter::start_over() {
  discard_unused();
  new_nodes_.clear();
  new_constants_.clear();
  is_invalid_ = false;
}

bool Rewriter::can_emit(Op op, DType dtype) const { return opset_has(opset(), op, dtype); }

Value* Rewriter::editable(const Value* value) { return value != nullptr ? &context_.model.edit(*value) : nullptr; }

std::vector<Value*> Rewriter::editable(const Operands& operands) {
  std::vector<Value*> values;
  for (const Value* operand : operands) values.push_back(editable(operand));
  return values;
}

// Exporters name nodes by module path, and new nodes stay in the root's module.
std::string Rewriter::prefix() const { return root_->name.substr(0, root_->name.rfind('/') + 1); }

Node& Rewriter::add_node(Op op, std::string_view stem, const Operands& inputs, std::vector<Attribute> attributes,
                         size_t output_count) {
  std::vector<Value*> values = editable(inputs);
  while (!values.empty() && values.back() == nullptr) values.pop_back();
  return *new_nodes_.emplace_back(
      &root_->graph().add_node(op, values, std::move(attributes), prefix() + std::string(stem), root_, output_count));
}

void Rewriter::resolve_and_infer(Node& node, Op op) {
  if (resolve_operator(node) || node.op != op || type_violation(node)) {
    is_invalid_ = true;
  } else {
    context_.inferrer.infer_node(node);
  }
}

const Node& Rewriter::emit_node(Op op, const Operands& inputs, std::vector<Attribute> attributes, size_t output_count) {
  Node& node = add_node(op, "", inputs, std::move(attributes), output_count);
  resolve_and_infer(node, op);
  return node;
}

const Value& Rewriter::emit_runtime(std::string_view op_type, const Operands& inputs,
                                    std::vector<Attribute> attributes) {
  Node& node = add_node(Op::Other, op_type, inputs, std::move(attributes), 1);
  node.op_type = op_type;
  node.domain = kRuntimeDomain;
  Graph& main = context_.model.graph();
  if (main.opset(kRuntimeDomain) == 0) main.opsets.push_back({node.domain, 1});
  resolve_and_infer(node, Op::Other);
  return node.output();
}

const Value& Rewriter::emit(Op op, const Operands& inputs, std::vector<Attribute> attributes) {
  return emit_node(op, inputs, std::move(attributes), 1).output();
}

const Value& Rewriter::emit_like(const Node& node, const Operands& inputs, std::vector<Attribute> changes,
                                 std::string_view dropped) {
  std::vector<Attribute> attributes = node.attributes;
  std::erase_if(attributes, [&](const Attribute& attribute) {
    return attribute.name == dropped || std::ranges::count(changes, attribute.name, &Attribute::name) > 0;
  });
  attributes.insert(attributes.end(), changes.begin(), changes.end());
  return node.domain == kRuntimeDomain ? emit_runtime(node.op_type, inputs, std::move(attributes))
                                       : emit(node.op, inputs, std::move(attributes));
}

Operands Rewriter::emit_body(const Graph& body, const Operands& arguments, const Node* call) {
  Graph& graph = root_->graph();

  Node& marker = graph.add_node(root_);
  const std::vector<Value*> outputs =
      clone_into(body, graph, root_, editable(arguments), root_->op == Op::If ? "" : root_->name + "/", call);
  for (Node* node = marker.next(); node != root_; node = node->next()) {
    new_nodes_.push_back(node);
    const auto resolve = [&](Node& each) {
      is_invalid_ = (each.function == nullptr && resolve_operator(each)) || is_invalid_;
    };
    resolve(*node);
    for (Graph* subgraph : node->subgraphs()) for_each_node(*subgraph, resolve);
    is_invalid_ = is_invalid_ || (rule_->info.is_users && type_violation(*node));
    if (!is_invalid_) context_.inferrer.infer_node(*node);
  }
  graph.erase(marker);
  // Copied initializers come last.
  for (auto value = graph.initializers().rbegin();
       !body.initializers().empty() && value != graph.initializers().rend() && is_new(**value); ++value) {
    new_constants_.push_back(*value);
  }
  return {outputs.begin(), outputs.end()};
}

const Value& Rewriter::constant(Tensor tensor, std::string_view stem) {
  Value& value = add_resolved_constant(root_->graph(), std::move(tensor), stem);
  new_constants_.push_back(&value);
  return value;
}

Outcome Rewriter::decline(std::string_view reason) {
  decline_ = {std::string(reason)};
  return Outcome::declined;
}

Outcome Rewriter::decline_for_opset(Op op, std::int64_t nodes_saved) {
  std::int64_t needed = opset();
  while (needed <= newest_opset("") && find_schema(op, needed) == nullptr) ++needed;
  context_.journal.note_missed(*root_, {op, needed, nodes_saved});
  return decline("the opset lacks the operator");
}

Outcome Rewriter::replace(const Node& node, const Operands& replacements) {
  Operands values(node.outputs().begin(), node.outputs().end());
  Operands padded = replacements;
  padded.resize(values.size());
  return replace_values(values, padded);
}

bool Rewriter::may_tip_decision(const Operands& values) {
  if (rule_->info.fidelity != Fidelity::rounding || rule_->changes_only_signs_of_zeros || is_proved_exact_)
    return false;
  if (!decisions_) decisions_.emplace(root_->graph().model());
  return std::ranges::any_of(values,
                             [&](const Value* value) { return value != nullptr && decisions_->rest_on(*value); });
}

std::optional<Decline> Rewriter::flaw_in(const Operands& values, const Operands& replacements) {
  if (is_invalid_) return Decline{"the opset has no such operator for these types"};
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr || values[i]->uses().empty()) continue;
    if (replacements[i] == nullptr) return Decline{"another output is in use"};
    if (contradicts(values[i]->type, replacements[i]->type))
      return Decline{"the replacement has another type or shape", true};
  }
  // Inlining only shows nodes that were there before.
  const bool is_simplification = rule_->info.phase != Phase::legalize && !rule_->info.is_users &&
                                 root_->function == nullptr && root_->op != Op::If;
  if (is_simplification && constraints() != nullptr &&
      std::ranges::any_of(new_nodes_, [&](const Node* node) { return constraints()->is_worse(*node, *root_); }))
    return Decline{"the target dislikes the replacement"};
  const auto is_unwanted = [&](const Node* node) {
    return node->op != root_->op && context_.unwanted_operators.contains(node->op);
  };
  if (is_simplification && std::ranges::any_of(new_nodes_, is_unwanted))
    return Decline{"a rule of the user's would undo it"};
  if (warning_.empty() && may_tip_decision(values)) {
    if (rule_->info.phase != Phase::legalize)
      return Decline{"its rounding could tip a size, an index or another decision"};
    // The model could not run there at all without it.
    warn(fmt::format("{} rounds differently at the {}, which could tip a size, an index or another decision after it",
                     rule_->info.name, root_->describe()));
  }
  if (!context_.journal.allows(rule_->info, root_->name)) return Decline{"it is withdrawn"};
  return std::nullopt;
}

Outcome Rewriter::replace_values(const Operands& values, const Operands& replacements) {
  if (std::optional<Decline> flaw = flaw_in(values, replacements)) {
    decline_ = std::move(*flaw);
    return Outcome::declined;
  }
  std::string subject = root_->name;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr || replacements[i] == nullptr) continue;
    if (decisions_) decisions_->note_replaced(*values[i], *replacements[i]);
    redirect(*editable(values[i]), *editable(replacements[i]));
  }
  for (const Node* node : new_nodes_) {
    if (decisions_) decisions_->note_added(*node);
  }
  discard_unused();

  std::vector<Node*> erased;
  for (const Value* value : values) {
    if (value == nullptr) continue;
    const Pruned pruned = prune(*editable(value));
    erased.insert(erased.end(), pruned.erased.begin(), pruned.erased.end());
    // Many rules wait for a value to have one reader.
    for (const Value* read : pruned.lost_a_use) {
      if (read->has_one_use()) touched_.push_back(&context_.model.edit(*read->uses().front().node));
    }
  }
  hand_over_names(erased);
  touched_.insert(touched_.begin(), new_nodes_.begin(), new_nodes_.end());
  context_.journal.record(rule_->info, std::move(subject), growth_before_ - root_->graph().model().growth(),
                          is_proved_exact_);
  if (!warning_.empty()) context_.journal.warn(std::move(warning_));
  return Outcome::applied;
}

void Rewriter::import_domains_of(const Graph& body) {
  for (const Node& node : body.nodes()) {
    for (Graph* root : {&root_->graph().root(), &context_.model.graph()}) {
      if (root->opset(node.domain) == 0)
        root->opsets.push_back({node.domain, std::max<std::int64_t>(body.opset(node.domain), 1)});
    }
  }
}

Outcome Rewriter::rewire(const Operands& inputs) {
  const std::vector<Value*> old = root_->inputs();
  for (size_t slot = 0; slot < inputs.size(); ++slot) root_->set_input(slot, editable(inputs[slot]));
  for (Value* value : old) {
    if (value != nullptr) prune(*value);
  }
  return Outcome::applied;
}

void Rewriter::redirect(Value& old, Value& replacement) {
  for (const Use& use : old.uses()) touched_.push_back(&old.reader(use));
  if (is_new(replacement) && !old.is_output() && !replacement.is_output() && !old.uses().empty()) {
    Graph::swap_names(old, replacement);
    if (replacement.producer() != nullptr) replacement.declared = std::move(old.declared);
  }
  // Nothing else can tell the type of an unknown operator's result.
  const Node* maker = replacement.producer();
  if (is_new(replacement) && maker != nullptr && !is_standard_operator(*maker) && maker->function == nullptr &&
      old.type.is_complete())
    replacement.declared = std::make_unique<Declaration>(Declaration{old.type});
  // The nodes downstream were inferred from the old type, and its symbols.
  if (is_new(replacement) && replacement.constant() == nullptr && old.shape() != nullptr) {
    replacement.type = old.type;
    replacement.contents = old.contents;
  }
  replace_uses(old, replacement);
}

// A new node takes the name and notes of an erased one of its operator, and the last takes at least the root's notes.
void Rewriter::hand_over_names(const std::vector<Node*>& erased) {
  std::vector<Node*> unclaimed(erased.begin(), erased.begin() + std::min<std::ptrdiff_t>(std::ssize(erased), 32));
  for (auto node = new_nodes_.rbegin(); node != new_nodes_.rend(); ++node) {
    const auto candidate = std::ranges::find(unclaimed, (*node)->op, &Node::op);
    if (candidate == unclaimed.end() || (*node)->is_erased()) continue;
    (*node)->name = (*candidate)->name;
    (*node)->extra = (*candidate)->extra;
    unclaimed.erase(candidate);
  }
  if (!new_nodes_.empty() && new_nodes_.back()->extra.empty() && root_->is_erased() && !root_->is_sharded)
    new_nodes_.back()->extra = root_->extra;
}

void Rewriter::discard_unused() {
  for (auto node = new_nodes_.rbegin(); node != new_nodes_.rend(); ++node) {
    if (!(*node)->is_erased() && is_dead(**node)) (*node)->graph().erase(**node);
  }
  for (Value* value : new_constants_) prune(*value);
}

}  // namespace onnxsmith
