#include "infer/inferrer.h"

#include <algorithm>
#include <utility>

#include "ir/clone.h"
#include "ir/sort.h"
#include "ops/constant.h"
#include "ops/onnx_inference.h"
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
  return node.op == Op::Cast ? dtype_from_code(node.integer("to", 0)) : DType::undefined;
}

}  // namespace

void Inferrer::infer_model(const Hook& hook) {
  hook_ = hook;
  contradictions_.clear();
  arguments_.clear();
  call_budget_ = kNodesCopiedForCalls;
  seed_main_inputs();
  for (Node& node : model_.graph().nodes()) {
    if (hook_) hook_(node);
    infer_node(node);
  }
  for (Function* function : callers_first(model_)) infer_graph(*function->body, Types(arguments_[function]));
  hook_ = nullptr;
}

// The symbols of the inputs outlive each pass, and so does what was learned about them.
void Inferrer::seed_main_inputs() {
  if (std::exchange(is_seeded_, true)) return;
  for (Value* input : model_.graph().inputs()) {
    if (input->declared->type.kind == Type::Kind::unknown) {
      input->type = without_shape(input->type);
    } else {
      input->type = with_dims(input->declared->type, [&](const Dim& declared) {
        if (declared.constant() >= 0) return declared;
        Symbol& symbol = declared.symbol() != nullptr ? model_.symbol(declared.symbol()->id) : model_.new_symbol();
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
    infer_node(node);
  }
}

void Inferrer::infer_node(Node& node) {
  Types types = infer_outputs(node);
  types.resize(node.outputs().size());
  for (size_t slot = 0; slot < types.size(); ++slot) {
    if (node.outputs()[slot] != nullptr) assign(node.output(slot), std::move(types[slot]));
  }
}

Inferrer::Types Inferrer::infer_outputs(Node& node) {
  if (node.op == Op::Constant && !node.output().stored) {
    if (auto stored = value_of_constant(node))
      node.output().stored = std::make_unique<StoredTensor>(std::move(*stored));
  }
  if (node.op == Op::Constant && node.output().stored) return {Type::of(node.output().stored->tensor)};
  if (node.function != nullptr) return infer_call(node);
  if (auto problem = type_violation(node)) {
    contradictions_.push_back({&node, std::move(*problem)});
    for (Graph* subgraph : node.subgraphs()) infer_graph(*subgraph, {});
    return {};
  }
  if (node.op == Op::If) return infer_if(node);
  if (node.op == Op::Loop) return infer_loop(node);
  if (node.op == Op::Scan && node.schema->since_version >= 9) return infer_scan(node);

  const std::vector<Graph*> subgraphs = node.subgraphs();
  for (Graph* subgraph : subgraphs) infer_graph(*subgraph, {});
  InferredTypes inferred{Types(node.outputs().size())};
  const bool is_bound = std::ranges::all_of(node.attributes, &std::string::empty, &Attribute::reference);
  if (node.schema != nullptr && subgraphs.empty() && is_bound) inferred = infer_with_libonnx(node);
  if (!inferred.problem.empty()) contradictions_.push_back({&node, std::move(inferred.problem)});

  for (size_t slot = 0; slot < inferred.outputs.size(); ++slot) {
    Type& type = inferred.outputs[slot];
    if (type.is_complete() || node.outputs()[slot] == nullptr) continue;
    if (node.schema == nullptr || !subgraphs.empty()) {
      // What a function declares may hold for one call only.
      if (!node.graph().in_function()) type = hint_for(node.output(slot));
    } else if (const DType dtype = dtype_by_schema(node, slot); dtype != DType::undefined) {
      type = Type::tensor(dtype, type.shape);
    }
  }
  return std::move(inferred.outputs);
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
    if (arguments[slot] != nullptr) copy_inputs.push_back(given[slot]);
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
  // The tensors of a sequence may differ in size, so their unknown dims get no symbol.
  if (type.is_tensor() && type.shape) {
    for (Dim& dim : *type.shape) {
      if (!dim.is_known()) dim = Dim(model_.new_symbol());
    }
  }
  value.type = std::move(type);
}

}  // namespace onnxsmith
