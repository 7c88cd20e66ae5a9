#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/op.h"
#include "ir/value.h"

namespace onnxsmith {

struct Function;
struct Schema;

// It belongs to its Model and never moves. From a const node, value or graph, all that can be reached is const too. An
// omitted input or output is a null that holds its position.
class Node {
 public:
  Node(Graph& graph, std::uint32_t id) : graph_(&graph), id_(id) {}

  // Dense and stable, for side tables.
  std::uint32_t id() const { return id_; }
  Graph& graph() { return *graph_; }
  const Graph& graph() const { return *graph_; }
  bool is_erased() const { return erased_; }
  // Whether this is the hidden node whose inputs are its graph's outputs.
  bool is_result() const;
  // The following node of the graph. An erased node still leads to the ones that followed it.
  Node* next() { return following(); }
  const Node* next() const { return following(); }

  const std::vector<Value*>& inputs() { return inputs_; }
  Values inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() { return outputs_; }
  Values outputs() const { return outputs_; }
  // For the inputs and outputs that the operator requires.
  Value& input(size_t slot) { return *inputs_[slot]; }
  const Value& input(size_t slot) const { return *inputs_[slot]; }
  Value& output(size_t slot = 0) { return *outputs_[slot]; }
  const Value& output(size_t slot = 0) const { return *outputs_[slot]; }
  Value* optional_input(size_t slot) { return slot < inputs_.size() ? inputs_[slot] : nullptr; }
  const Value* optional_input(size_t slot) const { return slot < inputs_.size() ? inputs_[slot] : nullptr; }
  Value* optional_output(size_t slot) { return slot < outputs_.size() ? outputs_[slot] : nullptr; }
  const Value* optional_output(size_t slot) const { return slot < outputs_.size() ? outputs_[slot] : nullptr; }

  // Adds slots as needed.
  void set_input(size_t slot, Value* value);
  // Removes the later slots.
  void keep_inputs(size_t count);

  const Attribute* attribute(std::string_view key) const;
  std::optional<std::int64_t> integer(std::string_view key) const;
  std::int64_t integer(std::string_view key, std::int64_t otherwise) const { return integer(key).value_or(otherwise); }
  float real(std::string_view key, float otherwise) const;
  std::string_view text(std::string_view key, std::string_view otherwise) const;
  const Ints* integers(std::string_view key) const;
  Graph* subgraph(std::string_view key) { return graph_in(key); }
  const Graph* subgraph(std::string_view key) const { return graph_in(key); }
  std::vector<Graph*> subgraphs();
  std::vector<const Graph*> subgraphs() const;

  // The operator with its domain, as "com.microsoft.Gelu".
  std::string qualified_type() const { return domain.empty() ? op_type : domain + "." + op_type; }
  // For messages: `Conv node "stem"`.
  std::string describe() const;

  Op op = Op::Other;
  std::string op_type;
  std::string domain;
  std::string overload;
  std::string name;
  std::vector<Attribute> attributes;
  std::string extra;
  // Its `extra` holds sharding specifications, which name its operands by position, so no rule may replace it.
  bool is_sharded = false;
  // Set once the operator is resolved: its schema, or the local function that it calls, or neither.
  const Schema* schema = nullptr;
  Function* function = nullptr;

 private:
  friend class Graph;
  friend class ModelCopier;

  Node* following() const;
  Graph* graph_in(std::string_view key) const;

  Graph* graph_;
  std::uint32_t id_;
  bool erased_ = false;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  std::vector<Value*> inputs_;
  std::vector<std::uint32_t> use_positions_;  // of each input's Use in its value, to remove it in constant time
  std::vector<Value*> outputs_;
};

}  // namespace onnxsmith
