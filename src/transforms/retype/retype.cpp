#include "transforms/retype/retype.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "infer/runtime_shapes.h"
#include "ir/sort.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "rewrite/graph_edits.h"
#include "rewrite/node_edits.h"
#include "rewrite/prune.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

// A larger weight that is read in both types is stored once, unrounded, and gets a Cast.
constexpr std::uint64_t kLargestCopiedWeight = 1024;

bool is_control_flow(const Node& node) { return node.op == Op::If || node.op == Op::Loop || node.op == Op::Scan; }

// The attribute that sets the type of the output.
std::string_view type_attribute(const Node& node) {
  for (const std::string_view name : {"to", "dtype", "output_datatype", "output_dtype"}) {
    if (node.schema->attribute(name) != nullptr) return name;
  }
  return node.op == Op::Constant || node.op == Op::ConstantOfShape ? "value" : "";
}

// Coordinates have a type of their own in these operators, and need all their digits.
bool holds_coordinates(const Node& node, size_t slot) {
  return (node.op == Op::Resize || node.op == Op::GridSample) && slot == 1;
}

bool takes(const Node& node, const Parameter& parameter, const Value& value, DType dtype) {
  // Schemas list sequences and optionals apart. All that have float32 ones have float16 ones, and few bfloat16.
  if (!value.type.is_tensor()) return dtype != DType::bfloat16;
  return parameter.accepts(dtype) && (parameter.group >= 0 || is_control_flow(node));
}

Type with_element_type(Type type, DType dtype) {
  if (type.element) return Type::container(type.kind, with_element_type(*type.element, dtype));
  type.dtype = dtype;
  return type;
}

class Retyper {
 public:
  Retyper(Model& model, const Retyping& how)
      : model_(model), how_(how), old_types_(model.value_id_limit()), converts_(model.node_id_limit()) {}

  void run() {
    std::vector<Node*> nodes;
    for_each_graph(model_.graph(), [&](Graph& graph) {
      for_each_value(graph, [&](const Value& value) { old_types_[value.id()] = element_type(value.type); });
      for (Node& node : graph.nodes()) nodes.push_back(&node);
      nodes.push_back(&graph.result());
    });
    decide(nodes);
    for (Node* node : nodes) {
      if (converts_[node->id()]) retype_outputs(*node);
    }
    for (Value* input : model_.graph().inputs()) {
      if (how_.converts_interface && is_source(*input) && (input->type.is_tensor() || converts_containers_) &&
          !input->sparse)
        set_type(*input, how_.target);
    }
    for_each_graph(model_.graph(), [&](Graph& graph) {
      for (Value* weight : graph.initializers()) retype_weight(*weight);
    });
    for (Node* node : nodes) connect_inputs(*node);
    for (Node* node : nodes) remove_if_idle(*node);
    sort_nodes(model_);
  }

 private:
  DType old_type(const Value& value) const {
    return value.id() < old_types_.size() ? old_types_[value.id()] : element_type(value.type);
  }
  bool is_source(const Value& value) const { return how_.is_source(old_type(value)); }

  // A sequence cannot be Cast, so either all the nodes that touch one convert, or none.
  void decide(const std::vector<Node*>& nodes) {
    std::vector<const Node*> touching;
    const auto is_container = [&](const Value* value) {
      return value != nullptr && !value->type.is_tensor() && is_source(*value);
    };
    for (const Node* node : nodes) {
      if (!node->is_result()) converts_[node->id()] = can_retype(*node, how_) && how_.converts(*node);
      if (node->is_result() && !node->graph().is_main()) continue;
      if (std::ranges::none_of(node->inputs(), is_container) && std::ranges::none_of(node->outputs(), is_container))
        continue;
      touching.push_back(node);
      converts_containers_ =
          converts_containers_ && (node->is_result() ? how_.converts_interface : converts_[node->id()]);
    }
    converts_containers_ = converts_containers_ &&
                           (how_.converts_interface || std::ranges::none_of(model_.graph().inputs(), is_container));
    for (const Node* node : touching) converts_[node->id()] = converts_containers_;
  }

  // Undefined where any will do.
  DType wanted_type(const Node& reader, size_t slot) const {
    const Value& value = reader.input(slot);
    if (!is_source(value)) return DType::undefined;
    if (reader.is_result()) {
      const Node* owner = reader.graph().owner();
      const bool is_free = owner != nullptr
                               ? converts_[owner->id()]
                               : how_.converts_interface && (value.type.is_tensor() || converts_containers_);
      return is_free && !reader.graph().output_slots[slot].is_hidden ? how_.target : old_type(value);
    }
    if (reads_any_type(reader))
      return how_.target == DType::float32 && !how_.keeps_weights && value.constant() != nullptr ? how_.target
                                                                                                 : DType::undefined;
    const bool converts = converts_[reader.id()] && takes(reader, *reader.schema->input(slot), value, how_.target) &&
                          !(holds_coordinates(reader, slot) && is_half(how_.target));
    return converts ? how_.target : old_type(value);
  }

  static void set_type(Value& value, DType dtype) {
    value.type = with_element_type(value.type, dtype);
    value.contents.reset();
    if (value.declared && value.declared->type.is_complete())
      value.declared->type = with_element_type(value.declared->type, dtype);
    if (value.stored) value.stored->tensor = converted(value.stored->tensor, dtype);
  }

  bool output_follows(const Node& node, size_t slot) const {
    const Parameter& output = *node.schema->output(slot);
    if (is_control_flow(node) || !type_attribute(node).empty() || !node.output(slot).type.is_tensor()) return true;
    if (is_runtime_operator(node)) return output.accepts(how_.target);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.inputs()[i] != nullptr &&
          (node.schema->input(i)->group == output.group || !node.input(i).type.is_tensor()))
        return takes(node, output, node.output(slot), how_.target);
    }
    return false;
  }

  void retype_outputs(Node& node) {
    for (Graph* body : node.subgraphs()) {
      for (Value* input : body->inputs()) {
        if (is_source(*input)) set_type(*input, how_.target);
      }
    }
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      Value* output = node.outputs()[slot];
      // In a simulation, a Cast to 16 bits does the rounding itself.
      if (output == nullptr || !is_source(*output) || !output_follows(node, slot) ||
          (how_.keeps_rounding && node.op == Op::Cast))
        continue;
      set_type(*output, how_.target);
      if (const std::string name(type_attribute(node)); !name.empty()) set_type_attribute(node, name);
    }
  }

  void set_type_attribute(Node& node, const std::string& name) const {
    if (name != "value") return set(node, {name, how_.target});
    const Attribute* value = node.attribute(name);
    const Tensor old = node.op == Op::Constant ? node.output().stored->tensor
                       : value != nullptr      ? value->tensors.front().tensor
                                               : Tensor::from_ints(DType::float32, {1}, Ints{0});
    node.attributes = {{name, converted(old, how_.target)}};
  }

  void retype_weight(Value& weight) {
    if (weight.constant() == nullptr || !is_source(weight) || how_.keeps_weights) return;
    bool is_wanted = false;
    for (const Use& use : weight.uses()) {
      const DType wanted = wanted_type(*use.node, use.slot);
      if (wanted != how_.target && (wanted != DType::undefined || use.node->op == Op::Cast)) return;
      is_wanted = is_wanted || wanted == how_.target;
    }
    if (!is_wanted) return;
    model_.note_erased(weight);
    set_type(weight, how_.target);
    model_.note_added(weight);
  }

  bool needs_rounding(const Value& value) const {
    const Node* producer = value.producer();
    const bool only_moves =
        producer != nullptr && (is_reshaping(producer->op) || producer->op == Op::Transpose ||
                                producer->op == Op::Concat || producer->op == Op::Slice || producer->op == Op::Split);
    return how_.keeps_rounding && producer != nullptr && !only_moves && value.type.is_tensor() &&
           value.dtype() != old_type(value);
  }

  Value& in_type(Value& value, DType dtype, Graph& reader) {
    if (element_type(value.type) == dtype) return value;
    // Casts serve subgraphs too, so a Loop does not repeat one for an outer value.
    Graph& home = &reader != &value.graph() && reader.owner()->op == Op::If &&
                          !casts_.contains({value.id(), value.graph().result().id(), dtype})
                      ? reader
                      : value.graph();
    Value*& result = casts_[{value.id(), home.result().id(), dtype}];
    if (result != nullptr) return *result;
    const Node* widening = value.producer_if(Op::Cast);
    if (widening != nullptr && is_half(dtype) && widening->input(0).dtype() == dtype &&
        value.dtype() == DType::float32) {
      result = &model_.edit(widening->input(0));
      return *result;
    }

    const std::string stem = value.name() + "_" + std::string(name_of(dtype));
    if (value.constant() != nullptr && value.constant()->byte_size() <= kLargestCopiedWeight) {
      return *(result = &home.add_constant(converted(*value.constant(), dtype), stem));
    }
    Node& cast = add_resolved_node(home, Op::Cast, std::array{&value}, {{"to", dtype}}, value.name() + "_");
    home.rename(cast.output(), stem);
    cast.output().type = with_element_type(value.type, dtype);
    return *(result = &cast.output());
  }

  void connect_inputs(Node& node) {
    Graph& graph = node.graph();
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      Value* value = node.inputs()[slot];
      if (value == nullptr || !is_source(*value) || value->id() >= old_types_.size()) continue;
      DType wanted = wanted_type(node, slot);
      Value* operand = value;
      if (needs_rounding(*value) && node.op != Op::Shape && node.op != Op::Size) operand = &round(*value);
      if (how_.keeps_rounding && node.op == Op::Cast) wanted = how_.target;
      if (wanted != DType::undefined) operand = &in_type(*operand, wanted, graph);
      if (!node.is_result()) {
        node.set_input(slot, operand);
        continue;
      }
      if (operand != value) bind_output(graph, slot, *operand);
      Type& declared = graph.output_slots[slot].declared.type;
      if (declared.is_complete()) declared = with_element_type(declared, wanted);
    }
  }

  // The 16-bit value, from which in_type() widens again.
  Value& round(Value& value) { return in_type(value, old_type(value), value.graph()); }

  void bind_output(Graph& graph, size_t slot, Value& operand) {
    Value& value = *graph.outputs()[slot];
    Value* output = &operand;
    if (!graph.can_become_output(operand) || operand.id() < old_types_.size()) {
      output = &add_resolved_node(graph, Op::Identity, std::array{&operand}, {}, value.name() + "_").output();
      output->type = operand.type;
    }
    Graph::swap_names(value, *output);
    for (size_t each = slot; each < graph.outputs().size(); ++each) {
      if (graph.outputs()[each] == &value) graph.result().set_input(each, output);
    }
  }

  // ONNX Runtime fails to load some Casts that do nothing.
  void remove_if_idle(Node& node) {
    if (node.is_result() || node.is_erased() || node.op != Op::Cast || !is_float(node.output().dtype())) return;
    if (node.input(0).dtype() == node.output().dtype()) replace_uses(node.output(), node.input(0));
    prune(node.output());
  }

  Model& model_;
  const Retyping& how_;
  std::vector<DType> old_types_;  // by value id
  std::vector<bool> converts_;    // by node id
  bool converts_containers_ = true;
  // By the ids of the value and of the result node of the graph that holds the Cast, and the type.
  std::map<std::tuple<std::uint32_t, std::uint32_t, DType>, Value*> casts_;
};

}  // namespace

DType element_type(const Type& type) {
  if (type.kind == Type::Kind::map) return DType::undefined;
  return type.element ? element_type(*type.element) : type.is_tensor() ? type.dtype : DType::undefined;
}

bool reads_any_type(const Node& node) { return node.op == Op::Shape || node.op == Op::Size || node.op == Op::Cast; }

bool can_retype(const Node& node, const Retyping& how) {
  // Each kernel of the runtime's operators has a float32 form, but only the known ones are trusted with 16 bits.
  const bool is_known =
      node.op != Op::Other || (is_runtime_operator(node) && (is_inferred(node) || !is_half(how.target)));
  const bool is_opaque = !is_known || node.op == Op::BitCast || node.op == Op::Optional ||
                         (!node.subgraphs().empty() && !is_control_flow(node));
  if (is_opaque || (node.op == Op::Constant && !node.output().stored)) return false;
  // A type that is not known could be either, and must stay what the others are now.
  const auto is_untyped = [](const Value* value) { return value != nullptr && !value->type.is_complete(); };
  if (std::ranges::any_of(node.inputs(), is_untyped) || std::ranges::any_of(node.outputs(), is_untyped)) return false;
  const auto is_source = [&](const Value* value) {
    return value != nullptr && how.is_source(element_type(value->type));
  };
  if (is_control_flow(node))
    return std::ranges::any_of(node.outputs(), is_source) && node.schema->output(0)->accepts(how.target);
  if (!type_attribute(node).empty() && is_source(node.optional_output(0)))
    return takes(node, *node.schema->output(0), node.output(), how.target);
  // The first float operand is the data; later ones may have fixed types, as the scales of a Resize do.
  const auto data = std::ranges::find_if(node.inputs(), is_source);
  return data != node.inputs().end() && !reads_any_type(node) &&
         takes(node, *node.schema->input(data - node.inputs().begin()), **data, how.target);
}

void retype(Model& model, const Retyping& how) { Retyper(model, how).run(); }

void deduce_unknown_types(Node& reader) {
  for (size_t slot = 0; reader.schema != nullptr && slot < reader.inputs().size(); ++slot) {
    Value* value = reader.inputs()[slot];
    const int group = reader.schema->input(slot)->group;
    if (value == nullptr || value->type.is_complete() || value->producer() == nullptr ||
        is_inferred(*value->producer()) || group < 0)
      continue;
    for (size_t other = 0; other < reader.inputs().size(); ++other) {
      if (reader.inputs()[other] == nullptr || reader.schema->input(other)->group != group ||
          !is_float(reader.input(other).dtype()))
        continue;
      value->type = Type::tensor(reader.input(other).dtype());
      value->declared =
          std::make_unique<Declaration>(Declaration{value->type, "", value->declared ? value->declared->extra : ""});
    }
  }
}

}  // namespace onnxsmith
