#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/name_table.h"
#include "ir/node.h"

namespace onnxsmith {

class Model;

struct OpsetImport {
  std::string domain;
  std::int64_t version = 0;
  std::string extra;
};

struct OutputSlot {
  Declaration declared;
  // Not an output in the file. It keeps alive, and keeps the name of, a value that an uninterpreted field refers to.
  bool is_hidden = false;
};

// Iterates over nodes in order, and survives the erasing of any of them.
template <class AnyNode>
class NodeRange {
 public:
  struct Iterator {
    AnyNode& operator*() const { return *node; }
    void operator++() { node = node->next(); }
    bool operator==(const Iterator&) const = default;
    AnyNode* node;
  };

  explicit NodeRange(AnyNode* first) : first_(first) {}
  Iterator begin() const { return {first_}; }
  static Iterator end() { return {nullptr}; }

 private:
  AnyNode* first_;
};

// The main graph, a function's body (those two are roots), or a subgraph.
class Graph {
 public:
  Graph(Model& model, Node* owner);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Model& model() { return *model_; }
  const Model& model() const { return *model_; }
  // The node that holds this subgraph.
  Node* owner() { return owner_; }
  const Node* owner() const { return owner_; }
  Graph& root() { return *root_; }
  const Graph& root() const { return *root_; }
  bool is_main() const;
  bool in_function() const { return !root_->is_main(); }
  size_t depth() const { return depth_; }
  // Whether `other` is this graph or lies within it, and so can read its values.
  bool encloses(const Graph& other) const;

  // The imported version of a domain; 0 if there is none.
  std::int64_t opset(std::string_view domain = {}) const;

  NodeRange<Node> nodes() { return NodeRange<Node>(first_); }
  NodeRange<const Node> nodes() const { return NodeRange<const Node>(first_); }
  const std::vector<Value*>& inputs() { return inputs_; }
  Values inputs() const { return inputs_; }
  const std::vector<Value*>& initializers() { return live_initializers(); }
  Values initializers() const { return live_initializers(); }
  // Hidden outputs come last.
  const std::vector<Value*>& outputs() { return result_->inputs(); }
  Values outputs() const { return result_->inputs(); }
  size_t visible_output_count() const;
  Node& result() { return *result_; }
  const Node& result() const { return *result_; }

  // These take names as given: claim them in value_names() first.
  Value& add_input(std::string value_name);
  Value& add_initializer(std::string value_name, StoredTensor stored);
  Value& add_initializer(std::string value_name, SparseTensor sparse);
  Value& add_node_output(Node& node, size_t slot, std::string value_name);

  // Omitted outputs at the end count too: a Split with one makes one more piece.
  static void pad_outputs(Node& node, size_t count) { node.outputs_.resize(count); }
  void add_output(Value& value, OutputSlot slot);
  void clear_outputs();
  // Some or all of the inputs, in a new order.
  void set_inputs(std::vector<Value*> inputs);
  // Makes an initializer an input too, in the next position.
  void list_as_input(Value& initializer);
  // Takes every initializer out of the inputs, which makes it a constant.
  void unlist_initializers();

  // A node without operator, inputs or outputs. Without `before`, at the end.
  Node& add_node(Node* before = nullptr);
  // A node with fresh names, made from `stem`, for itself and its outputs.
  Node& add_node(Op op, std::span<Value* const> inputs, std::vector<Attribute> attributes, std::string_view stem,
                 Node* before, size_t output_count = 1);
  // A constant that this graph can read: an initializer of the main graph, or in a function a Constant node.
  Value& add_constant(Tensor tensor, std::string_view stem);

  // Makes every use of `old`, which must be of this graph, read `replacement`, which they must all be able to see.
  // An output keeps its name: the replacement takes it over or, where it cannot, gets an Identity, which is returned.
  Node* replace(Value& old, Value& replacement);
  // Whether the value can be an output of this graph under a new name.
  bool can_become_output(const Value& value) const;
  static void swap_names(Value& a, Value& b) { std::swap(a.name_, b.name_); }
  void rename(Value& value, std::string_view stem) { value.name_ = value_names().fresh(stem); }

  // No other value may have the name.
  void set_name(Value& value, std::string value_name) {
    value_names().claim(value_name);
    value.name_ = std::move(value_name);
  }

  // Its outputs must be unused. What it read stays, even if now unused.
  void erase(Node& node);
  void erase(Value& initializer);
  // Erases all nodes and initializers.
  void clear();

  // Turns the output of a Constant node, or another graph's initializer, into an initializer of this graph.
  void adopt_as_initializer(Value& value);
  // The nodes, all of them, in a new order.
  void reorder(std::span<Node* const> order);

  NameTable& value_names() { return root_->value_names_; }
  const NameTable& value_names() const { return root_->value_names_; }
  NameTable& node_names() { return root_->node_names_; }
  const NameTable& node_names() const { return root_->node_names_; }

  std::string name;
  std::string extra;
  std::vector<OutputSlot> output_slots;
  std::vector<OpsetImport> opsets;  // of a root

 private:
  friend class ModelCopier;

  const std::vector<Value*>& live_initializers() const;
  // Null stands for either end of the list.
  Node*& link_after(Node* node) { return node != nullptr ? node->next_ : first_; }
  Node*& link_before(Node* node) { return node != nullptr ? node->previous_ : last_; }
  void link(Node& node, Node* before);
  void unlink(Node& node);

  Model* model_;
  Node* owner_;
  Graph* root_;
  size_t depth_;
  Node* result_;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  std::vector<Value*> inputs_;
  // Those that were erased or moved away are dropped on the next read, which keeps erasing constant in time.
  mutable std::vector<Value*> initializers_;
  mutable bool initializers_stale_ = false;
  NameTable value_names_;
  NameTable node_names_;
};

template <class Given, class Wanted>
concept MaybeConst = std::same_as<std::remove_const_t<Given>, Wanted>;

// Visits a graph and then its subgraphs, at any depth. `visit` may change the graph that it is given.
template <MaybeConst<Graph> AnyGraph, class Visit>
void for_each_graph(AnyGraph& graph, Visit&& visit) {
  visit(graph);
  for (const Node& node : graph.nodes()) {
    for (const Attribute& attribute : node.attributes) {
      for (AnyGraph* subgraph : attribute.graphs) for_each_graph(*subgraph, visit);
    }
  }
}

// The values that a node reads, itself or from within its subgraphs, and that are defined outside it. With repeats.
std::vector<Value*> dependencies(Node& node);
std::vector<const Value*> dependencies(const Node& node);

}  // namespace onnxsmith
