#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace onnxsmith {

// Whether the same inputs give the same outputs. Ordered from best to worst.
enum class Purity { pure, unknown, random };

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  Graph* body = nullptr;
  std::vector<std::string> attribute_names;  // of those without a default
  std::vector<Attribute> attribute_defaults;
  std::string extra;
  Purity purity = Purity::unknown;
};

// Owns every graph, node, value and symbol. They live as long as it does, erased or not, so no pointer dangles.
class Model {
 public:
  Model() { graphs_.emplace_back(*this, nullptr); }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Graph& graph() { return graphs_.front(); }
  const Graph& graph() const { return graphs_.front(); }

  // The main graph, then the functions' bodies.
  std::vector<Graph*> roots();
  std::vector<const Graph*> roots() const;

  Graph& new_graph(Node* owner) { return graphs_.emplace_back(*this, owner); }
  Node& new_node(Graph& graph) { return nodes_.emplace_back(graph, node_id_limit()); }
  Value& new_value(Graph& graph, std::string name) {
    return values_.emplace_back(graph, value_id_limit(), std::move(name));
  }
  Node& node(std::uint32_t id) { return nodes_[id]; }
  const Node& node(std::uint32_t id) const { return nodes_[id]; }
  // Whoever may change the model may change any part of it, however that was found.
  Node& edit(const Node& part) { return nodes_[part.id()]; }
  Value& edit(const Value& part) { return values_[part.id()]; }
  std::uint32_t node_id_limit() const { return static_cast<std::uint32_t>(nodes_.size()); }
  std::uint32_t value_id_limit() const { return static_cast<std::uint32_t>(values_.size()); }

  Symbol& new_symbol();
  // One symbol for each name, but a new one each time for "?" and other names that claim no equality.
  const Dim& named_dim(std::string_view name);
  Symbol& symbol(std::uint32_t id) { return symbols_[id]; }
  std::uint32_t symbol_id_limit() const { return static_cast<std::uint32_t>(symbols_.size()); }

  // A running estimate of how much edits have added to the file. Only differences between readings mean anything.
  std::int64_t growth() const { return growth_; }
  template <class Item>
  void note_added(const Item& item) {
    growth_ += stored_size(item);
  }
  template <class Item>
  void note_erased(const Item& item) {
    growth_ -= stored_size(item);
  }
  // About how many bytes it takes in a file, subgraphs aside.
  static std::int64_t stored_size(const Node& node);
  static std::int64_t stored_size(const Value& initializer);

  std::int64_t ir_version = 0;
  std::list<Function> functions;
  std::string extra;

 private:
  friend class ModelCopier;

  std::deque<Symbol> symbols_;
  std::unordered_map<std::string, Dim> named_dims_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::deque<Graph> graphs_;
  std::int64_t growth_ = 0;
};

template <MaybeConst<Model> AnyModel, class Visit>
void for_each_graph(AnyModel& model, Visit&& visit) {
  for (auto* root : model.roots()) for_each_graph(*root, visit);
}

// `visit` may erase any node, and add nodes before the one that it is given.
template <class Scope, class Visit>
void for_each_node(Scope& model_or_graph, Visit&& visit) {
  for_each_graph(model_or_graph, [&](auto& graph) {
    for (auto& node : graph.nodes()) visit(node);
  });
}

// The inputs, initializers and node outputs of one graph.
template <MaybeConst<Graph> AnyGraph, class Visit>
void for_each_value(AnyGraph& graph, Visit&& visit) {
  for (auto* input : graph.inputs()) visit(*input);
  for (auto* initializer : graph.initializers()) {
    if (!initializer->is_input()) visit(*initializer);
  }
  for (auto& node : graph.nodes()) {
    for (auto* output : node.outputs()) {
      if (output != nullptr) visit(*output);
    }
  }
}

}  // namespace onnxsmith
