#include "ir/model.h"

#include "base/text.h"

namespace onnxsmith {
namespace {

constexpr std::int64_t kFieldOverhead = 2;  // a tag and a short length

// Exporters write these for every dynamic dim alike.
bool is_placeholder_name(std::string_view name) {
  const std::string lower = lower_case(trim(name));
  for (const std::string_view placeholder : {"", "?", "*", "none", "null", "unk", "unknown", "dynamic", "dyn"}) {
    if (lower == placeholder) return true;
  }
  return parse_integer(lower).has_value();
}

std::int64_t tensor_size(const StoredTensor& stored) {
  return static_cast<std::int64_t>(stored.tensor.byte_size() + stored.extra.size() +
                                   kFieldOverhead * (stored.tensor.rank() + 3));
}

}  // namespace

std::vector<Graph*> Model::roots() {
  std::vector<Graph*> graphs{&graph()};
  for (const Function& function : functions) graphs.push_back(function.body);
  return graphs;
}

std::vector<const Graph*> Model::roots() const {
  std::vector<const Graph*> graphs{&graph()};
  for (const Function& function : functions) graphs.push_back(function.body);
  return graphs;
}

Symbol& Model::new_symbol() { return symbols_.emplace_back(Symbol{.id = symbol_id_limit()}); }

const Dim& Model::named_dim(std::string_view name) {
  Dim& dim = named_dims_[std::string(name)];
  if (!dim.is_known() || dim.symbol()->is_placeholder) {
    Symbol& added = new_symbol();
    added.name = name;
    added.is_placeholder = is_placeholder_name(name);
    dim = Dim(added);
  }
  return dim;
}

std::int64_t Model::stored_size(const Node& node) {
  std::int64_t size = std::ssize(node.name) + std::ssize(node.op_type) + std::ssize(node.extra) + 3 * kFieldOverhead;
  for (const Values values : {node.inputs(), node.outputs()}) {
    for (const Value* value : values) size += kFieldOverhead + (value != nullptr ? std::ssize(value->name()) : 0);
  }
  for (const Attribute& attribute : node.attributes) {
    size += std::ssize(attribute.name) + kFieldOverhead * (3 + std::ssize(attribute.ints)) +
            5 * std::ssize(attribute.floats);
    for (const std::string& text : attribute.strings) size += kFieldOverhead + std::ssize(text);
    for (const StoredTensor& stored : attribute.tensors) size += tensor_size(stored);
  }
  return size;
}

std::int64_t Model::stored_size(const Value& initializer) {
  const std::int64_t name_size = kFieldOverhead + std::ssize(initializer.name());
  if (initializer.stored) return name_size + tensor_size(*initializer.stored);
  return name_size + tensor_size(initializer.sparse->values) + tensor_size(initializer.sparse->indices);
}

}  // namespace onnxsmith
