#include "verify/unknown_nodes.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/interface.h"
#include "ir/model_copy.h"
#include "rewrite/context.h"
#include "rewrite/graph_edits.h"
#include "rewrite/node_edits.h"
#include "transforms/retype/retype.h"
#include "verify/counterparts.h"

namespace onnxsmith {
namespace {

std::string port_name(const Node& node, size_t position, std::string_view side, size_t slot) {
  return fmt::format("{} {} of {} #{}", side, slot, node.op_type, position + 1);
}

Type guessed_type(const Value& result) {
  const Graph& graph = result.graph();
  Type type = result.declared ? result.declared->type : Type();
  const auto output = std::ranges::find(graph.outputs(), &result);
  if (output != graph.outputs().end() && !type.shape)
    type = graph.output_slots[output - graph.outputs().begin()].declared.type;
  if (!type.is_complete()) type = result.type.is_complete() ? result.type : Type::tensor(DType::undefined, type.shape);
  const Value* first = result.producer()->optional_input(0);
  if (!type.is_tensor()) return type;
  if (type.dtype == DType::undefined)
    type.dtype = first != nullptr && first->dtype() != DType::undefined ? first->dtype() : DType::float32;
  if (!type.shape && first != nullptr) type.shape = first->type.shape;
  return type;
}

void add_visible_output(Graph& graph, Value& value) {
  const std::vector<Value*> outputs = graph.outputs();
  const std::vector<OutputSlot> slots = graph.output_slots;
  const size_t visible = graph.visible_output_count();
  graph.clear_outputs();
  for (size_t slot = 0; slot <= outputs.size(); ++slot) {
    if (slot == visible) graph.add_output(value, {{without_shape(value.type)}});
    if (slot < outputs.size()) graph.add_output(*outputs[slot], slots[slot]);
  }
}

// `type_of` gives the type of each new input.
void take_out(Node& node, size_t position,
              const std::function<Type(const Value& result, const std::string& name)>& type_of) {
  Graph& graph = node.graph();
  const auto copy_of = [&](Value& value) -> Value& {
    Value& copy = add_resolved_node(graph, Op::Identity, std::array{&value}, {}, "port_", &node).output();
    copy.type = value.type;
    return copy;
  };
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (node.inputs()[slot] == nullptr) continue;
    Value& operand = copy_of(node.input(slot));
    graph.set_name(operand, port_name(node, position, "input", slot));
    add_visible_output(graph, operand);
  }
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    Value* result = node.outputs()[slot];
    if (result == nullptr || result->uses().empty()) continue;
    Value& input = graph.add_input(port_name(node, position, "output", slot));
    input.type = type_of(*result, input.name());
    input.declared = std::make_unique<Declaration>(Declaration{input.type});
    Value& stand_in = copy_of(input);
    if (!result->is_output()) Graph::swap_names(*result, stand_in);
    graph.replace(*result, stand_in);
  }
  graph.erase(node);
}

bool is_same_node(const Node& a, const Node& b) {
  const auto is_given = [](const Value* value) { return value != nullptr; };
  return std::ranges::is_permutation(
             a.attributes, b.attributes,
             [](const Attribute& x, const Attribute& y) { return x.name == y.name && same_value(x, y); }) &&
         std::ranges::equal(a.inputs(), b.inputs(), {}, is_given, is_given) &&
         a.outputs().size() == b.outputs().size() &&
         (a.domain.empty() || a.graph().opset(a.domain) == b.graph().opset(b.domain));
}

}  // namespace

std::vector<const Node*> unknown_nodes_in(const Graph& graph) {
  return nodes_such_as(graph, [](const Node& node) {
    return node.schema == nullptr && node.function == nullptr && node.subgraphs().empty();
  });
}

std::unique_ptr<Model> without_unknown_nodes(const Model& original) {
  const std::vector<const Node*> nodes = unknown_nodes_in(original.graph());
  const auto computes = [](const Node& node) {
    return (node.schema != nullptr || node.function != nullptr) && node.op != Op::Constant;
  };
  if (nodes.empty() || nodes_such_as(original.graph(), computes).empty()) return nullptr;
  std::unique_ptr<Model> model = clone(original);
  Context context(*model);
  context.inferrer.infer_model(deduce_unknown_types);
  std::map<std::uint32_t, size_t> positions;
  for (const Node* node : nodes) positions.emplace(node->id(), positions.size());
  // Each is taken out as inference reaches it, so that a later one finds the types that were guessed for an earlier
  // one.
  for (Node& node : model->graph().nodes()) {
    if (const auto position = positions.find(node.id()); position != positions.end()) {
      take_out(node, position->second, [](const Value& result, const std::string&) { return guessed_type(result); });
    } else {
      context.inferrer.infer_node(node);
    }
  }
  context.inferrer.start_afresh();
  return model;
}

bool remove_same_nodes(Model& model, const Graph& original, const Graph& opened_original) {
  const std::vector<const Node*> ours = unknown_nodes_in(original);
  const std::vector<const Node*> theirs = counterparts(ours, unknown_nodes_in(model.graph()));
  bool has_all_inputs = true;
  const auto type_of = [&](const Value&, const std::string& name) {
    const Value* input = find_input(opened_original, name);
    has_all_inputs = has_all_inputs && input != nullptr;
    return input != nullptr ? without_shape(input->type) : Type();
  };
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto is_read = [](const Value* result) { return result != nullptr && !result->uses().empty(); };
    if (theirs[i] == nullptr && std::ranges::none_of(ours[i]->outputs(), is_read)) continue;
    if (theirs[i] == nullptr || !is_same_node(*ours[i], *theirs[i])) return false;
    take_out(model.edit(*theirs[i]), i, type_of);
  }
  if (!has_all_inputs) return false;
  Context(model).inferrer.infer_model();
  return true;
}

}  // namespace onnxsmith
