#include "ir/graph.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/model.h"

namespace onnxsmith {

Graph::Graph(Model& model, Node* owner)
    : model_(&model),
      owner_(owner),
      root_(owner != nullptr ? &owner->graph().root() : this),
      depth_(owner != nullptr ? owner->graph().depth() + 1 : 0),
      result_(&model.new_node(*this)) {}

bool Graph::is_main() const { return this == &model_->graph(); }

bool Graph::encloses(const Graph& other) const {
  const Graph* graph = &other;
  while (graph->depth_ > depth_) graph = &graph->owner_->graph();
  return graph == this;
}

std::int64_t Graph::opset(std::string_view domain) const {
  const auto found = std::ranges::find(root_->opsets, domain, &OpsetImport::domain);
  return found != root_->opsets.end() ? found->version : 0;
}

const std::vector<Value*>& Graph::live_initializers() const {
  if (std::exchange(initializers_stale_, false)) {
    std::erase_if(initializers_, [&](const Value* value) { return value->erased_ || value->graph_ != this; });
  }
  return initializers_;
}

size_t Graph::visible_output_count() const {
  return std::ranges::partition_point(output_slots, [](const OutputSlot& slot) { return !slot.is_hidden; }) -
         output_slots.begin();
}

Value& Graph::add_input(std::string value_name) {
  Value& value = model_->new_value(*this, std::move(value_name));
  list_as_input(value);
  return value;
}

Value& Graph::add_initializer(std::string value_name, StoredTensor stored) {
  Value& value = model_->new_value(*this, std::move(value_name));
  value.type = Type::of(stored.tensor);
  value.stored = std::make_unique<StoredTensor>(std::move(stored));
  initializers_.push_back(&value);
  return value;
}

Value& Graph::add_initializer(std::string value_name, SparseTensor sparse) {
  Value& value = model_->new_value(*this, std::move(value_name));
  value.type = Type::tensor(sparse.values.tensor.dtype(), to_shape(sparse.shape));
  value.sparse = std::make_unique<SparseTensor>(std::move(sparse));
  initializers_.push_back(&value);
  return value;
}

Value& Graph::add_node_output(Node& node, size_t slot, std::string value_name) {
  Value& value = model_->new_value(*this, std::move(value_name));
  value.producer_ = &node;
  node.outputs_.resize(std::max(node.outputs_.size(), slot + 1));
  node.outputs_[slot] = &value;
  return value;
}

void Graph::add_output(Value& value, OutputSlot slot) {
  const size_t position = slot.is_hidden ? output_slots.size() : visible_output_count();
  for (size_t later = output_slots.size(); later > position; --later) result_->set_input(later, outputs()[later - 1]);
  result_->set_input(position, &value);
  output_slots.insert(output_slots.begin() + static_cast<std::ptrdiff_t>(position), std::move(slot));
}

void Graph::clear_outputs() {
  result_->keep_inputs(0);
  output_slots.clear();
}

void Graph::set_inputs(std::vector<Value*> inputs) {
  for (Value* input : inputs_) input->is_input_ = false;
  inputs_ = std::move(inputs);
  for (Value* input : inputs_) input->is_input_ = true;
}

void Graph::list_as_input(Value& initializer) {
  initializer.is_input_ = true;
  inputs_.push_back(&initializer);
}

void Graph::unlist_initializers() {
  for (Value* value : initializers()) {
    value->is_input_ = false;
    if (value->stored) value->type = Type::of(value->stored->tensor);
  }
  std::erase_if(inputs_, [](const Value* value) { return !value->is_input_; });
}

Node& Graph::add_node(Node* before) {
  Node& node = model_->new_node(*this);
  link(node, before == result_ ? nullptr : before);
  return node;
}

Node& Graph::add_node(Op op, std::span<Value* const> inputs, std::vector<Attribute> attributes, std::string_view stem,
                      Node* before, size_t output_count) {
  Node& node = add_node(before);
  node.op = op;
  node.op_type = name_of(op);
  node.name = node_names().fresh(std::string(stem) + node.op_type);
  node.attributes = std::move(attributes);
  for (size_t slot = 0; slot < inputs.size(); ++slot) node.set_input(slot, inputs[slot]);
  for (size_t slot = 0; slot < output_count; ++slot)
    add_node_output(node, slot, value_names().fresh(node.name + "_out"));
  model_->note_added(node);
  return node;
}

Value& Graph::add_constant(Tensor tensor, std::string_view stem) {
  if (!in_function()) {
    Value& value = root_->add_initializer(value_names().fresh(stem), StoredTensor{std::move(tensor)});
    model_->note_added(value);
    return value;
  }
  Value& value = root_->add_node(Op::Constant, {}, {{"value", tensor}}, "", root_->first_).output();
  value.type = Type::of(tensor);
  value.stored = std::make_unique<StoredTensor>(StoredTensor{std::move(tensor)});
  return value;
}

bool Graph::can_become_output(const Value& value) const {
  if (value.graph_ != this || value.is_input_ || value.is_output()) return false;
  // Runtimes mishandle an initializer as a subgraph's output, and before IR 4 it would be an input too.
  return value.producer_ != nullptr || (is_main() && value.constant() != nullptr && model_->ir_version >= 4);
}

Node* Graph::replace(Value& old, Value& replacement) {
  Node* identity = nullptr;
  Value* output = &replacement;
  if (old.is_output()) {
    if (!can_become_output(replacement)) {
      Node* before = old.producer_ != nullptr ? old.producer_->next() : nullptr;
      identity = &add_node(Op::Identity, std::array{&replacement}, {}, "", before);
      output = &identity->output();
      output->type = replacement.type;
    }
    swap_names(old, *output);
  }
  while (!old.uses_.empty()) {
    const Use use = old.uses_.back();
    old.reader(use).set_input(use.slot, use.node->is_result() ? output : &replacement);
  }
  return identity;
}

void Graph::erase(Node& node) {
  model_->note_erased(node);
  for (Graph* subgraph : node.subgraphs()) subgraph->clear();
  for (size_t slot = 0; slot < node.inputs_.size(); ++slot) node.set_input(slot, nullptr);
  for (Value* output : node.outputs_) {
    if (output == nullptr) continue;
    output->erased_ = true;
    output->stored.reset();
  }
  unlink(node);
  node.erased_ = true;
  node.attributes = {};
}

void Graph::erase(Value& initializer) {
  model_->note_erased(initializer);
  initializer.erased_ = true;
  initializer.stored.reset();
  initializer.sparse.reset();
  initializers_stale_ = true;
}

void Graph::adopt_as_initializer(Value& value) {
  if (Node* constant = std::exchange(value.producer_, nullptr)) {
    model_->note_erased(*constant);
    constant->outputs_.clear();
    constant->attributes = {};
    constant->graph_->unlink(*constant);
    constant->erased_ = true;
    model_->note_added(value);
  } else {
    value.graph_->initializers_stale_ = true;
  }
  value.graph_ = this;
  initializers_.push_back(&value);
}

void Graph::reorder(std::span<Node* const> order) {
  first_ = last_ = nullptr;
  for (Node* node : order) link(*node, nullptr);
}

void Graph::link(Node& node, Node* before) {
  node.next_ = before;
  node.previous_ = before != nullptr ? before->previous_ : last_;
  link_after(node.previous_) = &node;
  link_before(before) = &node;
}

void Graph::unlink(Node& node) {
  link_after(node.previous_) = node.next_;
  link_before(node.next_) = node.previous_;
}

void Graph::clear() {
  for (size_t slot = 0; slot < output_slots.size(); ++slot) result_->set_input(slot, nullptr);
  while (last_ != nullptr) erase(*last_);
  for (Value* initializer : initializers()) erase(*initializer);
}

namespace {

template <class AnyValue, class AnyNode>
std::vector<AnyValue*> dependencies_of(AnyNode& node) {
  std::vector<AnyValue*> values;
  const auto collect = [&](AnyNode& reader) {
    for (AnyValue* input : reader.inputs()) {
      if (input != nullptr && input->graph().depth() <= node.graph().depth()) values.push_back(input);
    }
  };
  collect(node);
  for (auto* subgraph : node.subgraphs()) {
    for_each_graph(*subgraph, [&](auto& graph) {
      for (AnyNode& inner : graph.nodes()) collect(inner);
      collect(graph.result());
    });
  }
  return values;
}

}  // namespace

std::vector<Value*> dependencies(Node& node) { return dependencies_of<Value>(node); }

std::vector<const Value*> dependencies(const Node& node) { return dependencies_of<const Value>(node); }

}  // namespace onnxsmith
