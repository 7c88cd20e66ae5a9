#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "format/read_notes.h"
#include "format/tensor_reader.h"
#include "ir/model.h"

namespace onnxsmith {

// Builds graphs and functions from their messages, resolving names to values. Nodes may come in any order.
// Throws input errors and WireError.
class GraphReader {
 public:
  GraphReader(Model& model, const TensorReader& tensors, ReadNotes& notes)
      : model_(model), tensors_(tensors), notes_(notes) {}

  // Protobuf merges a message that is given several times, hence the lists.
  void read_main_graph(std::span<const std::string_view> messages, std::span<const std::string_view> training_info);
  void read_function(std::string_view message);
  void read_opset_import(std::string_view message, Graph& root);

 private:
  struct Parts;
  struct Scope;

  void scan_graph(std::string_view message, Graph& graph, Parts& parts) const;
  void read_body(Graph& graph, const Parts& parts, const Scope* outer);
  void define(Scope& scope, std::string_view name, Value& value);
  void read_initializers(Graph& graph, const Parts& parts, Scope& scope);
  void read_inputs(Graph& graph, const Parts& parts, Scope& scope);
  void read_outputs(Graph& graph, const Parts& parts, const Scope& scope);
  void read_annotations(Graph& graph, const Parts& parts, const Scope& scope);
  Node* declare_node(std::string_view message, Graph& graph, Scope& scope);
  void complete_node(std::string_view message, Node& node, const Scope& scope);
  Attribute read_attribute(std::string_view message, Node* owner, const Scope* scope);
  // One message of an attribute, from the field with that number.
  void read_item(std::uint32_t number, std::string_view message, Attribute& attribute, Node* owner, const Scope* scope);
  std::string read_domain(std::string_view domain);
  void rename_repeated_values();

  Model& model_;
  const TensorReader& tensors_;
  ReadNotes& notes_;
  size_t node_count_ = 0;
  std::vector<Value*> repeated_names_;
};

}  // namespace onnxsmith
