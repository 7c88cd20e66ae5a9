#pragma once

#include "ir/model.h"
#include "ops/window.h"

namespace onnxsmith {

// Changes to a node in place. It must be resolved again afterwards.

inline void drop(Node& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

inline void set(Node& node, Attribute attribute) {
  drop(node, attribute.name);
  node.attributes.push_back(std::move(attribute));
}

inline void set_operator(Node& node, Op op) {
  node.op = op;
  node.op_type = name_of(op);
  node.schema = nullptr;
}

inline void set_constant(Node& node, size_t slot, Tensor tensor, std::string_view stem) {
  node.set_input(slot, &node.graph().add_constant(std::move(tensor), stem));
}

// The output of a new node, which is neither resolved nor inferred.
inline Value* add_before(Node& node, Op op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes = {}) {
  return &node.graph().add_node(op, inputs, std::move(attributes), node.name + "_", &node).output();
}

inline std::string_view refuse_overhang(Node& node) {
  return may_average_overhang(node) ? "ceil_mode with count_include_pad gives other edges on each side of opset 19"
                                    : "";
}

// Puts `result` in the place of the node's only output, under its name, and erases the node.
inline void supersede(Node& node, Value& result) {
  result.type = node.output().type;
  result.contents = node.output().contents;
  if (!node.output().is_output()) Graph::swap_names(node.output(), result);
  node.graph().replace(node.output(), result);
  node.graph().erase(node);
}

}  // namespace onnxsmith
