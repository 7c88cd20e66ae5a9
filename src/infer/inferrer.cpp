#include "infer/inferrer.h"

#include <algorithm>
#include <utility>

#include "infer/contents.h"
#include "infer/runtime_shapes.h"
#include "infer/shape_rules.h"
#include "ir/clone.h"
#include "ir/interface.h"
#include "ir/limits.h"
#include "ir/sort.h"
#include "ops/constant.h"
#include "ops/onnx_inference.h"
#include "ops/operands.h"
#include "ops/resolve.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kNodesCopiedForCalls = 100'000;

Type hint_for(const Value& value) {
  const Declaration* declared = value.declared.get();
  for (size_t i = 0; declared == nullptr && value.is_output() && i < value.uses().size(); ++i) {
    const Use& use = value.uses()[i];
    if (use.node->is_result()) declared = &use.node->graph().output_slots[use.slot].declared;
  }
  return declared != nullptr ? with_dims(declared->type, [](const Dim&) { return Dim(); }) : Type();
}

// The element type that the schema alone gives an output: that of an input of its group, or the only one it allows.
DType dtype_by_schema(const Node& node, size_t slot) {
  const Parameter& output = *node.schema->output(slot);
  for (size_t i = 0; output.group >= 0 && i < node.inputs().size(); ++i) {
    const bool is_typed = node.inputs()[i] != nullptr && node.input(i).dtype() != DType::undefined;
    if (is_typed && node.schema->input(i)->group == output.group) return node.input(i).dtype();
  }
  for (int code = 1; output.dtypes.count() == 1 && code < kDTypeCount; ++code) {
    if (output.dtypes[code]) return dtype_from_code(code);
  }
  if (node.op == Op::ConstantOfShape) return fill_of(node).dtype();
  return node.op == Op::Cast ? dtype_from_code(node.integer("to", 0)) : DType::undefined;
}

// By node id. The nodes must be sorted.
std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(&node);
  nodes.push_back(&graph.result());
  std::vector<bool> is_live(graph.model().node_id_limit());
  is_live[graph.result().id()] = true;
  const auto mark = [&](Values values) {
    for (const Value* value : values) {
      if (value != nullptr && value->producer() != nullptr) is_live[value->producer()->id()] = true;
    }
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!is_live[(*node)->id()]) continue;
    if ((*node)->subgraphs().empty()) {
      mark((*node)->inputs());
    } else {
      mark(dependencies(**node));
    }
  }
  return is_live;
}

}  // namespace

Inferrer::Inferrer(Model& clone, const Inferrer& other)
    : model_(clone),
      facts_(clone),
      is_seeded_(other.is_seeded_),
      contradictions_(other.contradictions_),
      call_budget_(other.call_budget_) {
  facts_.has_learned = other.facts_.has_learned;
  facts_.has_equalities = other.facts_.has_equalities;
  for (Contradiction& each : contradictions_) each.node = &clone.node(each.node->id());
}

void Inferrer::infer_model(const Hook& hook) {
  // What is learned late in the graph may say more about its beginning.
  constexpr int kMostPasses = 3;
  hook_ = hook;
  seed_main_inputs();
  int passes = 0;
  do {
    infer_pass();
  } while (std::exchange(facts_.has_learned, false) && ++passes < kMostPasses);
  hook_ = nullptr;
}

void Inferrer::start_afresh() {
  for (std::uint32_t id = 0; id < model_.symbol_id_limit(); ++id) {
    Symbol& symbol = model_.symbol(id);
    symbol = {symbol.id, symbol.name, symbol.is_placeholder};
  }
  is_seeded_ = false;
  infer_model();
}

bool Inferrer::fails_after(const Node& if_node, bool condition) {
  assumed_if_ = &if_node;
  assumed_condition_ = condition;
  infer_pass();
  assumed_if_ = nullptr;
  return std::ranges::any_of(contradictions_,
                             [&](const Contradiction& each) { return &each.node->graph() == &if_node.graph(); });
}

void Inferrer::infer_pass() {
  contradictions_.clear();
  arguments_.clear();
  call_budget_ = kNodesCopiedForCalls;
  const std::vector<bool> is_live = live_nodes(model_.graph());
  for (Value* input : model_.graph().inputs()) apply_equalities(*input);
  for (Node& node : model_.graph().nodes()) {
    if (hook_) hook_(node);
    if (node.is_erased()) continue;
    // A node in a subgraph or a function may never run, and neither need a dead one.
    facts_.is_certain = assumed_if_ == nullptr && node.id() < is_live.size() && is_live[node.id()] &&
                        node.function == nullptr && node.subgraphs().empty();
    infer_node(node);
    facts_.is_certain = false;
  }
  for (Function* function : callers_first(model_)) infer_graph(*function->body, Types(arguments_[function]));
  if (!std::exchange(facts_.has_equalities, false)) return;
  for_each_graph(model_, [&](Graph& graph) { for_each_value(graph, [&](Value& value) { apply_equalities(value); }); });
}

void Inferrer::apply_equalities(Value& value) const {
  const auto is_stale = [](const Dim& dim) {
    return dim.any_symbol([](const Symbol& symbol) { return symbol.equal_to.is_known(); });
  };
  if (value.type.element || (value.type.shape && std::ranges::any_of(*value.type.shape, is_stale)))
    value.type = with_dims(value.type, resolved);
  if (!value.contents || std::ranges::none_of(value.contents->items, is_stale)) return;
  Contents contents = *value.contents;
  std::ranges::transform(contents.items, contents.items.begin(), resolved);
  value.contents = std::make_shared<const Contents>(std::move(contents));
}

// The symbols of the inputs outlive each pass, and so does what was learned about them.
void Inferrer::seed_main_inputs() {
  if (std::exchange(is_seeded_, true)) return;
  const std::set<std::uint32_t> ambiguous = ambiguous_symbols(model_.graph());
  for (Value* input : model_.graph().inputs()) {
    if (input->declared->type.kind == Type::Kind::unknown) {
      input->type = without_shape(input->type);
    } else {
      const Type& type = input->declared->type;
      const bool is_sequence =
          type.kind == Type::Kind::sequence || (type.element && type.element->kind == Type::Kind::sequence);
      input->type = with_dims(type, [&](const Dim& declared) {
        if (declared.constant() >= 0) return declared;
        // The tensors of a sequence may differ in size, whatever name they share.
        if (is_sequence) return Dim();
        const Symbol* named = declared.symbol();
        const bool is_trusted = named != nullptr && !ambiguous.contains(named->id);
        Symbol& symbol = is_trusted ? model_.symbol(named->id) : model_.new_symbol();
        if (named != nullptr && !is_trusted)
          symbol = {.id = symbol.id, .name = named->name, .is_placeholder = false, .namesake = named};
        symbol.is_input = true;
        return Dim(symbol);
      });
    }
  }
}

void Inferrer::infer_graph(Graph& graph, const Types& inputs) {
  for (size_t slot = 0; slot < graph.inputs().size(); ++slot) {
    Value& input = *graph.inputs()[slot];
    const bool is_given = slot < inputs.size() && inputs[slot].is_complete();
    assign(input, is_given ? inputs[slot] : graph.owner() != nullptr ? without_shape(hint_for(input)) : Type());
  }
  for (Node& node : graph.nodes()) {
    if (hook_) hook_(node);
    if (!node.is_erased()) infer_node(node);
  }
}

void Inferrer::infer_node(Node& node) {
  for (Value* input : node.inputs()) {
    if (input != nullptr && facts_.has_equalities) apply_equalities(*input);
  }
  Types types = infer_outputs(node);
  types.resize(node.outputs().size());
  for (size_t slot = 0; slot < types.size(); ++slot) {
    if (node.outputs()[slot] == nullptr) continue;
    assign(node.output(slot), std::move(types[slot]));
    if (node.op != Op::If && node.op != Op::Constant) node.output(slot).contents = infer_contents(node, slot);
  }
}

// What neither the schema nor a rule tells is taken from the declaration, as for an unknown operator.
Inferrer::Types Inferrer::infer_runtime_operator(const Node& node) {
  const ShapeRule rule = shape_rule_by_name(node);
  Types types(node.outputs().size());
  for (size_t slot = 0; slot < types.size(); ++slot) {
    if (node.outputs()[slot] == nullptr) continue;
    const Type hint = node.graph().in_function() ? Type() : hint_for(node.output(slot));
    DType dtype = dtype_by_schema(node, slot);
    if (dtype == DType::undefined) dtype = runtime_output_dtype(node, slot);
    const std::optional<Shape> shape = rule != nullptr ? rule(node, slot, facts_) : std::nullopt;
    types[slot] = Type::tensor(dtype != DType::undefined ? dtype : hint.dtype, shape ? shape : hint.shape);
  }
  return types;
}

Inferrer::Types Inferrer::infer_by_schema(const Node& node) {
  const ShapeRule rule = shape_rule_for(node.op);
  InferredTypes inferred{Types(node.outputs().size())};
  if (node.op == Op::Identity) {
    inferred.outputs = {node.input(0).type};
  } else if (node.op == Op::Split) {
    std::ranges::transform(split_shapes(node), inferred.outputs.begin(), [&](const std::optional<Shape>& shape) {
      return Type::tensor(node.input(0).dtype(), shape);
    });
  } else if (rule != nullptr) {
    for (size_t slot = 0; slot < inferred.outputs.size(); ++slot) {
      inferred.outputs[slot] = Type::tensor(dtype_by_schema(node, slot), rule(node, slot, facts_));
    }
    inferred.problem = std::exchange(facts_.problem, {});
  } else if (is_runtime_operator(node)) {
    inferred.outputs = infer_runtime_operator(node);
    inferred.problem = std::exchange(facts_.problem, {});
  } else if (std::ranges::all_of(node.attributes, &std::string::empty, &Attribute::reference)) {
    inferred = infer_with_libonnx(node);
    const ShapeRule fallback = shape_rule_by_name(node);
    for (size_t slot = 0; fallback != nullptr && slot < inferred.outputs.size(); ++slot) {
      if (!inferred.outputs[slot].shape)
        inferred.outputs[slot] = Type::tensor(inferred.outputs[slot].dtype, fallback(node, slot, facts_));
    }
  }
  for (size_t slot = 0; slot < inferred.outputs.size(); ++slot) {
    Type& type = inferred.outputs[slot];
    if (!inferred.problem.empty()) type = without_shape(type);
    const DType dtype = type.is_complete() ? DType::undefined : dtype_by_schema(node, slot);
    if (dtype != DType::undefined) type = Type::tensor(dtype, type.shape);
  }
  if (!inferred.problem.empty()) contradictions_.push_back({&node, std::move(inferred.problem)});
  return std::move(inferred.outputs);
}

Inferrer::Types Inferrer::infer_outputs(Node& node) {
  if (node.op == Op::Constant && !node.output().stored) {
    if (auto stored = value_of_constant(node))
      node.output().stored = std::make_unique<StoredTensor>(std::move(*stored));
  }
  if (node.op == Op::Constant && node.output().stored) return {Type::of(node.output().stored->tensor)};
  if (node.function != nullptr) return infer_call(node);
  if (auto problem = node.schema == nullptr ? standard_violation(node) : std::nullopt)
    contradictions_.push_back({&node, std::move(*problem)});
  if (auto problem = type_violation(node)) {
    contradictions_.push_back({&node, std::move(*problem)});
    for (Graph* subgraph : node.subgraphs()) infer_graph(*subgraph, {});
    return {};
  }
  if (node.op == Op::If) return infer_if(node);
  if (node.op == Op::Loop) return infer_loop(node);
  if (node.op == Op::Scan && node.schema->since_version >= 9) return infer_scan(node);

  const std::vector<Graph*> subgraphs = node.subgraphs();
  if (node.schema != nullptr && subgraphs.empty()) return infer_by_schema(node);
  for (Graph* subgraph : subgraphs) infer_graph(*subgraph, {});
  Types hints(node.outputs().size());
  // What a function declares may hold for one call only.
  for (size_t slot = 0; slot < hints.size() && !node.graph().in_function(); ++slot) {
    if (node.outputs()[slot] != nullptr) hints[slot] = hint_for(node.output(slot));
  }
  return hints;
}

// Infers a copy of the body, with this call's arguments and attributes.
Inferrer::Types Inferrer::infer_call(const Node& call) {
  const Graph& body = *call.function->body;
  Types given(body.inputs().size());
  for (size_t slot = 0; slot < given.size(); ++slot) {
    if (const Value* argument = call.optional_input(slot)) given[slot] = argument->type;
  }
  const auto [agreed, is_first] = arguments_.try_emplace(call.function, given.size());
  for (size_t slot = 0; slot < given.size(); ++slot) {
    agreed->second[slot] = without_shape(is_first ? given[slot] : either(agreed->second[slot], given[slot]));
  }
  if (call_budget_ <= 0) return {};

  Graph& copy = model_.new_graph(nullptr);
  copy.opsets = body.opsets;
  std::vector<Value*> arguments(given.size());
  for (size_t slot = 0; slot < given.size(); ++slot) {
    if (call.optional_input(slot) != nullptr) arguments[slot] = &copy.add_input({});
  }
  const std::uint32_t nodes_before = model_.node_id_limit();
  const std::vector<Value*> outputs = clone_into(body, copy, nullptr, arguments, {}, &call);
  call_budget_ -= model_.node_id_limit() - nodes_before + 1;
  for_each_node(copy, [](Node& node) {
    if (node.function == nullptr) resolve_operator(node);
  });

  Types copy_inputs;
  for (size_t slot = 0; slot < given.size(); ++slot) {
    if (arguments[slot] == nullptr) continue;
    if (contents_of(call.input(slot)) != nullptr) arguments[slot]->contents = call.input(slot).contents;
    copy_inputs.push_back(given[slot]);
  }
  const Hook hook = std::exchange(hook_, nullptr);
  infer_graph(copy, copy_inputs);
  hook_ = hook;

  Types types;
  for (const Value* output : outputs) types.push_back(output != nullptr ? output->type : Type());
  copy.clear();
  return types;
}

void Inferrer::assign(Value& value, Type type) {
  value.type = type.shape && type.shape->size() > kMaxRank ? without_shape(type) : std::move(type);
  // The tensors of a sequence may differ in size, so their unknown dims get no symbol.
  if (value.shape() != nullptr) {
    for (Dim& dim : *value.type.shape) {
      if (!dim.is_known() || dim.constant().value_or(0) < 0) dim = Dim(model_.new_symbol());
    }
  }
}

}  // namespace onnxsmith
