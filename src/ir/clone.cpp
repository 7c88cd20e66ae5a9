#include "ir/clone.h"

#include <algorithm>
#include <unordered_map>

namespace onnxsmith {
namespace {

class Cloner {
 public:
  Cloner(Model& target, std::string_view prefix, const Node* call) : target_(target), prefix_(prefix), call_(call) {}

  void bind(const Value& original, Value* copy) { copies_[&original] = copy; }

  // A value that was not copied is one that the source captures, and so is of the target's model.
  Value* counterpart(const Value* value) const {
    if (value == nullptr) return nullptr;
    const auto found = copies_.find(value);
    return found != copies_.end() ? found->second : &target_.edit(*value);
  }

  void copy_contents(const Graph& source, Graph& target, Node* before) {
    for (const Value* initializer : source.initializers()) {
      if (initializer->is_input()) continue;
      std::string name = fresh_name(*initializer, target);
      Value& copy = initializer->stored ? target.add_initializer(std::move(name), *initializer->stored)
                                        : target.add_initializer(std::move(name), *initializer->sparse);
      target.model().note_added(copy);
      bind(*initializer, &copy);
    }
    for (const Node& node : source.nodes()) copy_node(node, target, before);
  }

 private:
  std::string fresh_name(const Value& value, Graph& target) const {
    return target.value_names().fresh(prefix_ + value.name());
  }

  void copy_annotations(const Value& original, Value& copy) {
    // Dims hold the symbols of their own model.
    if (&original.graph().model() != &copy.graph().model()) return bind(original, &copy);
    copy.type = original.type;
    if (original.declared) copy.declared = std::make_unique<Declaration>(*original.declared);
    bind(original, &copy);
  }

  // Null where the call leaves it out and the function has no default.
  const Attribute* bound(const Attribute& attribute) const {
    if (call_ == nullptr || attribute.reference.empty()) return &attribute;
    if (const Attribute* given = call_->attribute(attribute.reference)) return given;
    const std::vector<Attribute>& defaults = call_->function->attribute_defaults;
    const auto found = std::ranges::find(defaults, attribute.reference, &Attribute::name);
    return found != defaults.end() ? &*found : nullptr;
  }

  Graph& copy_subgraph(const Graph& source, Node& owner) {
    Graph& graph = owner.graph().model().new_graph(&owner);
    graph.name = source.name;
    graph.extra = source.extra;
    for (const Value* input : source.inputs()) copy_annotations(*input, graph.add_input(fresh_name(*input, graph)));
    copy_contents(source, graph, nullptr);
    for (size_t slot = 0; slot < source.outputs().size(); ++slot) {
      graph.add_output(*counterpart(source.outputs()[slot]), source.output_slots[slot]);
    }
    return graph;
  }

  void copy_node(const Node& node, Graph& target, Node* before) {
    Node& copy = target.add_node(before);
    copy.op = node.op;
    copy.op_type = node.op_type;
    copy.domain = node.domain;
    copy.overload = node.overload;
    copy.name = target.node_names().fresh(prefix_ + (node.name.empty() ? node.op_type : node.name));
    copy.extra = node.extra;
    copy.is_sharded = node.is_sharded;
    copy.schema = node.schema;
    copy.function = node.function;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) copy.set_input(slot, counterpart(node.inputs()[slot]));
    for (const Attribute& attribute : node.attributes) {
      const Attribute* source = bound(attribute);
      if (source == nullptr) continue;
      Attribute& added = copy.attributes.emplace_back(*source);
      added.name = attribute.name;
      for (Graph*& subgraph : added.graphs) subgraph = &copy_subgraph(*subgraph, copy);
    }
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      const Value* output = node.outputs()[slot];
      if (output == nullptr) continue;
      Value& added = target.add_node_output(copy, slot, fresh_name(*output, target));
      if (output->stored) added.stored = std::make_unique<StoredTensor>(*output->stored);
      copy_annotations(*output, added);
    }
    Graph::pad_outputs(copy, node.outputs().size());
    target.model().note_added(copy);
  }

  Model& target_;
  std::string prefix_;
  const Node* call_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace

std::vector<Value*> clone_into(const Graph& source, Graph& target, Node* before, std::span<Value* const> arguments,
                               std::string_view prefix, const Node* call) {
  Cloner cloner(target.model(), prefix, call);
  for (size_t slot = 0; slot < source.inputs().size(); ++slot) {
    cloner.bind(*source.inputs()[slot], slot < arguments.size() ? arguments[slot] : nullptr);
  }
  cloner.copy_contents(source, target, before);
  std::vector<Value*> outputs(source.visible_output_count());
  for (size_t slot = 0; slot < outputs.size(); ++slot) outputs[slot] = cloner.counterpart(source.outputs()[slot]);
  return outputs;
}

}  // namespace onnxsmith
