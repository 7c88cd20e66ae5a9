#include "format/graph_reader.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/fail.h"
#include "format/fields.h"
#include "format/references.h"
#include "format/sharding.h"
#include "format/type_codec.h"
#include "ir/limits.h"
#include "tensor/identity.h"

namespace onnxsmith {

struct GraphReader::Parts {
  using Messages = std::vector<std::string_view>;
  Messages nodes, initializers, sparse_initializers, value_info, annotations, training_info;
  std::vector<std::pair<std::string_view, Declaration>> inputs, outputs;
};

struct GraphReader::Scope {
  Value* find(std::string_view name) const {
    const auto found = values.find(name);
    if (found != values.end()) return found->second;
    return outer != nullptr ? outer->find(name) : nullptr;
  }

  const Scope* outer = nullptr;
  // A key lies in the message or, for an initializer, in its stored name.
  absl::flat_hash_map<std::string_view, Value*> values;
  std::vector<std::pair<std::string_view, Node*>> nodes;
};

namespace {

// What a node computes, apart from its name, its notes and the order of its attributes.
std::vector<std::string_view> essence_of(std::string_view node_message) {
  std::vector<std::string_view> essence;
  for (const std::uint32_t number : {field::node::input, field::node::output, field::node::op_type, field::node::domain,
                                     field::node::overload, field::node::attribute}) {
    const auto start = std::ssize(essence);
    for (const Field& field : Fields(node_message)) {
      if (field.number == number && (number <= field::node::output || !field.payload.empty()))
        essence.push_back(field.encoded);
    }
    if (number == field::node::attribute) std::sort(essence.begin() + start, essence.end());
  }
  return essence;
}

std::string second_producer(const Value& value, std::string_view second) {
  const std::string first = value.producer() != nullptr ? "a " + printable(value.producer()->op_type) + " node"
                            : value.is_input()          ? "a graph input"
                                                        : "an initializer";
  return fmt::format(
      "the value {} has two different producers: {} and {}\n"
      "Neither can be preferred. Rename one of them, or export the model again.",
      quote(value.name()), first, second);
}

std::string undefined(std::string_view name, std::string_view reader) {
  return fmt::format(
      "nothing makes the value {}, which {} needs\n"
      "A node or a weight was lost. Export the model again, or undo the edit that removed it.",
      quote(name), reader);
}

void append_floats(std::string_view bytes, std::vector<float>& floats) {
  const size_t start = floats.size();
  floats.resize(start + bytes.size() / sizeof(float));
  if (!bytes.empty()) std::memcpy(floats.data() + start, bytes.data(), bytes.size());
}

AttributeKind kind_stored_in(std::uint32_t number) {
  const auto& numbers = field::attribute::kOfKind;
  return static_cast<AttributeKind>((std::ranges::find(numbers, number) - numbers.begin()) % std::ssize(numbers));
}

// The list in which an attribute of this kind keeps a single item must hold exactly one.
void settle_kind(Attribute& attribute, AttributeKind seen) {
  if (attribute.kind == AttributeKind::undefined) attribute.kind = seen;
  if (!attribute.reference.empty()) return;
  const auto keep_last = [](auto& items) {
    if (items.empty()) items.emplace_back();  // proto3 writers leave out a zero
    items.erase(items.begin(), items.end() - 1);
  };
  if (attribute.kind == AttributeKind::integer) keep_last(attribute.ints);
  if (attribute.kind == AttributeKind::real) keep_last(attribute.floats);
  if (attribute.kind == AttributeKind::string || attribute.kind == AttributeKind::type) keep_last(attribute.strings);
  if ((attribute.kind == AttributeKind::tensor && attribute.tensors.size() != 1) ||
      (attribute.kind == AttributeKind::graph && attribute.graphs.size() != 1) ||
      (attribute.kind == AttributeKind::sparse_tensor && attribute.sparse_tensors.size() != 1)) {
    fail_input("the attribute {} lacks its value\nThe file is damaged. Download or export it again.",
               quote(attribute.name));
  }
}

}  // namespace

void GraphReader::read_main_graph(std::span<const std::string_view> messages,
                                  std::span<const std::string_view> training_info) {
  Parts parts;
  for (const std::string_view message : messages) scan_graph(message, model_.graph(), parts);
  parts.training_info.assign(training_info.begin(), training_info.end());
  read_body(model_.graph(), parts, nullptr);
  rename_repeated_values();
}

void GraphReader::read_function(std::string_view message) {
  namespace f = field::function;
  Function& function = model_.functions.emplace_back();
  function.body = &model_.new_graph(nullptr);
  Parts parts;
  for (const Field& field : Fields(message)) {
    switch (field.number) {
      case f::name: function.name = field.bytes(); break;
      case f::domain: function.domain = read_domain(field.bytes()); break;
      case f::overload: function.overload = field.bytes(); break;
      case f::input: parts.inputs.emplace_back(field.bytes(), Declaration()); break;
      case f::output: parts.outputs.emplace_back(field.bytes(), Declaration()); break;
      case f::attribute: function.attribute_names.emplace_back(field.bytes()); break;
      case f::attribute_proto:
        function.attribute_defaults.push_back(read_attribute(field.bytes(), nullptr, nullptr));
        break;
      case f::node: parts.nodes.push_back(field.bytes()); break;
      case f::value_info: parts.value_info.push_back(field.bytes()); break;
      case f::opset_import: read_opset_import(field.bytes(), *function.body); break;
      default: function.extra += field.encoded;
    }
  }
  read_body(*function.body, parts, nullptr);
  rename_repeated_values();
}

void GraphReader::read_opset_import(std::string_view message, Graph& root) {
  OpsetImport import;
  for (const Field& field : Fields(message)) {
    switch (field.number) {
      case field::opset::domain: import.domain = read_domain(field.bytes()); break;
      case field::opset::version: import.version = field.integer(); break;
      default: import.extra += field.encoded;
    }
  }
  // Of two imports of one domain, the checker and the runtime both take the last.
  std::erase_if(root.opsets, [&](const OpsetImport& earlier) { return earlier.domain == import.domain; });
  root.opsets.push_back(std::move(import));
}

std::string GraphReader::read_domain(std::string_view domain) {
  if (domain != "ai.onnx") return std::string(domain);
  notes_.aliased_domains.emplace_back(domain);
  return {};
}

void GraphReader::scan_graph(std::string_view message, Graph& graph, Parts& parts) const {
  namespace f = field::graph;
  for (const Field& field : Fields(message)) {
    tensors_.touch(field.encoded);
    switch (field.number) {
      case f::name: graph.name = field.bytes(); break;
      case f::node: parts.nodes.push_back(field.bytes()); break;
      case f::initializer: parts.initializers.push_back(field.bytes()); break;
      case f::sparse_initializer: parts.sparse_initializers.push_back(field.bytes()); break;
      case f::input: parts.inputs.push_back(read_value_info(field.bytes(), model_)); break;
      case f::output: parts.outputs.push_back(read_value_info(field.bytes(), model_)); break;
      case f::value_info: parts.value_info.push_back(field.bytes()); break;
      case f::quantization_annotation: parts.annotations.push_back(field.bytes()); [[fallthrough]];
      default: graph.extra += field.encoded;
    }
  }
}

void GraphReader::read_body(Graph& graph, const Parts& parts, const Scope* outer) {
  if (graph.depth() > kMaxNesting) {
    fail_input(
        "subgraphs are nested more than {} deep, which is over the limit\nNo runtime loads this. Export the model "
        "again.",
        kMaxNesting);
  }
  node_count_ += parts.nodes.size();
  if (node_count_ > kMaxNodes)
    fail_input("the model has more than {} nodes, which is over the limit\nSplit it up.", with_commas(kMaxNodes));

  Scope scope{outer};
  scope.values.reserve(parts.nodes.size() + parts.initializers.size());
  read_initializers(graph, parts, scope);
  read_inputs(graph, parts, scope);
  for (const std::string_view message : parts.nodes) {
    if (Node* node = declare_node(message, graph, scope)) scope.nodes.emplace_back(message, node);
  }
  for (const auto& [message, node] : scope.nodes) complete_node(message, *node, scope);
  read_outputs(graph, parts, scope);
  read_annotations(graph, parts, scope);
}

void GraphReader::define(Scope& scope, std::string_view name, Value& value) {
  if (name.empty()) fail_input("a graph input or an initializer has no name\nExport the model again.");
  if (!value.graph().value_names().claim(name)) {
    if (scope.find(name) != nullptr) notes_.shadowing_values.emplace_back(name);
    repeated_names_.push_back(&value);
  }
  scope.values.emplace(name, &value);
}

// Once all names are known, so that a new one cannot collide with one that comes later.
void GraphReader::rename_repeated_values() {
  for (Value* value : repeated_names_) value->graph().rename(*value, value->name());
  repeated_names_.clear();
}

void GraphReader::read_initializers(Graph& graph, const Parts& parts, Scope& scope) {
  for (const std::string_view message : parts.initializers) {
    StoredTensor stored = tensors_.read(message);
    if (const auto earlier = scope.values.find(stored.name); earlier != scope.values.end()) {
      if (notes_.lacks_data || !identical(earlier->second->stored->tensor, stored.tensor))
        notes_.refuse(second_producer(*earlier->second, "another"));
      notes_.repeated_definitions.push_back(stored.name);
      continue;
    }
    std::string name = stored.name;
    Value& value = graph.add_initializer(std::move(name), std::move(stored));
    define(scope, value.stored->name, value);
  }
  for (const std::string_view message : parts.sparse_initializers) {
    SparseTensor sparse = tensors_.read_sparse(message);
    std::string name = sparse.values.name;
    if (scope.values.contains(name)) notes_.refuse(second_producer(*scope.values[name], "a sparse one"));
    Value& value = graph.add_initializer(std::move(name), std::move(sparse));
    define(scope, value.sparse->values.name, value);
  }
}

void GraphReader::read_inputs(Graph& graph, const Parts& parts, Scope& scope) {
  for (const auto& [name, declared] : parts.inputs) {
    const auto earlier = scope.values.find(name);
    Value* value = earlier != scope.values.end() ? earlier->second : nullptr;
    if (value == nullptr) {
      value = &graph.add_input(std::string(name));
      define(scope, name, *value);
    } else if (value->is_input()) {
      notes_.refuse(second_producer(*value, "another"));
    } else {
      graph.list_as_input(*value);
    }
    value->declared = std::make_unique<Declaration>(declared);
  }
  // Before IR 4 an initializer had to be listed as an input and was still a constant. The writer lists them again.
  if (model_.ir_version >= 4) return;
  for (const Value* value : graph.initializers()) {
    if (!value->is_input()) notes_.unlisted_initializers.push_back(value->name());
  }
  graph.unlist_initializers();
}

void GraphReader::read_outputs(Graph& graph, const Parts& parts, const Scope& scope) {
  for (const auto& [name, declared] : parts.outputs) {
    Value* value = scope.find(name);
    if (value == nullptr) {
      notes_.refuse(undefined(name, "an output of the graph"));
      value = &model_.new_value(graph, std::string(name));
    }
    graph.add_output(*value, {declared});
  }
}

void GraphReader::read_annotations(Graph& graph, const Parts& parts, const Scope& scope) {
  for (const std::string_view message : parts.value_info) {
    auto [name, declared] = read_value_info(message, model_);
    const auto found = scope.values.find(name);
    if (found == scope.values.end()) {
      if (scope.find(name) == nullptr) notes_.orphaned_value_info.emplace_back(name);
    } else if (!found->second->declared || (graph.in_function() && graph.owner() == nullptr)) {
      found->second->declared = std::make_unique<Declaration>(std::move(declared));
    }
  }

  References references;
  for (const std::string_view message : parts.annotations) references.add_quantization_annotation(message);
  for (const std::string_view message : parts.training_info) references.add_training_info(message);

  for (const auto& [name, is_trained] : references.names()) {
    const auto found = scope.values.find(name);
    if (found == scope.values.end()) continue;
    found->second->is_trained = is_trained;
    graph.add_output(*found->second, {.is_hidden = true});
  }
}

// Defines the outputs only, since a node may read those of a later one. Null for a node that repeats another.
Node* GraphReader::declare_node(std::string_view message, Graph& graph, Scope& scope) {
  tensors_.touch(message);
  Node* node = nullptr;
  size_t slot = 0;
  const std::string_view op_type = find_bytes(message, field::node::op_type);
  if (op_type.empty()) fail_input("a node has no operator type\nThe file is damaged, or is not an ONNX model.");
  for (const Field& field : Fields(message)) {
    if (field.number != field::node::output) continue;
    const std::string_view name = field.bytes();
    if (const auto earlier = scope.values.find(name); earlier != scope.values.end()) {
      const Node* first = earlier->second->producer();
      const auto twin = std::ranges::lower_bound(scope.nodes, first != nullptr ? first->id() : 0, {},
                                                 [](const auto& entry) { return entry.second->id(); });
      if (twin == scope.nodes.end() || twin->second != first || essence_of(twin->first) != essence_of(message)) {
        notes_.refuse(second_producer(*earlier->second, "a " + printable(op_type) + " node"));
      }
      notes_.repeated_definitions.emplace_back(name);
      notes_.repeated_operators.emplace_back(op_type);
      return nullptr;
    }
    if (!name.empty()) {
      if (node == nullptr) node = &graph.add_node();
      node->op_type = op_type;
      define(scope, name, graph.add_node_output(*node, slot, std::string(name)));
    }
    ++slot;
  }
  if (node == nullptr) node = &graph.add_node();
  node->op_type = op_type;
  Graph::pad_outputs(*node, slot);
  return node;
}

void GraphReader::complete_node(std::string_view message, Node& node, const Scope& scope) {
  namespace f = field::node;
  for (const Field& field : Fields(message)) {
    switch (field.number) {
      case f::output:
      case f::op_type: break;
      case f::name: node.name = field.bytes(); break;
      case f::domain: node.domain = read_domain(field.bytes()); break;
      case f::overload: node.overload = field.bytes(); break;
      case f::attribute: node.attributes.push_back(read_attribute(field.bytes(), &node, &scope)); break;
      case f::input: {
        Value* value = scope.find(field.bytes());
        if (value == nullptr && !field.bytes().empty())
          notes_.refuse(undefined(field.bytes(), "the " + node.describe()));
        node.set_input(node.inputs().size(), value);
        break;
      }
      default: node.extra += field.encoded;
    }
  }
  if (!node.extra.empty()) note_sharding(message, node);
  const std::vector<Graph*> branches = node.subgraphs();
  const auto have_one_name = [](const Value* a, const Value* b) { return a->name() == b->name(); };
  if (branches.size() == 2 && std::ranges::find_first_of(branches[0]->outputs(), branches[1]->outputs(),
                                                         have_one_name) != branches[0]->outputs().end())
    notes_.twin_branches.push_back(&node);
}

void GraphReader::read_item(std::uint32_t number, std::string_view message, Attribute& attribute, Node* owner,
                            const Scope* scope) {
  namespace f = field::attribute;
  if (number == f::t || number == f::tensors) return attribute.tensors.push_back(tensors_.read(message));
  if (number == f::sparse_tensor || number == f::sparse_tensors)
    return attribute.sparse_tensors.push_back(tensors_.read_sparse(message));
  if (number == f::tp || number == f::type_protos) {
    read_type(message, model_);
    attribute.strings.emplace_back(message);
    return;
  }
  Graph& graph = model_.new_graph(owner);
  Parts parts;
  scan_graph(message, graph, parts);
  read_body(graph, parts, scope);
  attribute.graphs.push_back(&graph);
}

Attribute GraphReader::read_attribute(std::string_view message, Node* owner, const Scope* scope) {
  namespace f = field::attribute;
  Attribute attribute;
  AttributeKind seen = AttributeKind::undefined;
  std::set<std::uint32_t> merged;
  std::string scratch;
  for (const Field& field : Fields(message)) {
    switch (field.number) {
      case f::name: attribute.name = field.bytes(); break;
      case f::ref_attr_name: attribute.reference = field.bytes(); break;
      case f::type:
        if (field.integer() < 0 || field.integer() >= std::ssize(f::kOfKind)) {
          fail_input("an attribute has the unknown type {}\nThe file is damaged, or needs a newer onnxsmith.",
                     field.integer());
        }
        attribute.kind = static_cast<AttributeKind>(field.integer());
        break;
      case f::i:
      case f::ints: field.append_integers(attribute.ints); break;
      case f::f:
      case f::floats: append_floats(field.fixed_width_bytes(sizeof(float)), attribute.floats); break;
      case f::s:
      case f::strings: attribute.strings.emplace_back(field.bytes()); break;
      case f::tp:
      case f::t:
      case f::sparse_tensor:
      case f::g:
        if (merged.insert(field.number).second)
          read_item(field.number, find_message(message, field.number, scratch), attribute, owner, scope);
        break;
      case f::type_protos:
      case f::tensors:
      case f::sparse_tensors:
      case f::graphs: read_item(field.number, field.bytes(), attribute, owner, scope); break;
      default: attribute.extra += field.encoded;
    }
    if (const AttributeKind kind = kind_stored_in(field.number); kind != AttributeKind::undefined) seen = kind;
  }
  settle_kind(attribute, seen);
  return attribute;
}

}  // namespace onnxsmith
