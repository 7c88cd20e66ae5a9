#include "ir/node.h"

#include <algorithm>

#include "base/text.h"
#include "ir/model.h"

namespace onnxsmith {

namespace {

template <class AnyGraph>
std::vector<AnyGraph*> graphs_in(const std::vector<Attribute>& attributes) {
  std::vector<AnyGraph*> graphs;
  for (const Attribute& each : attributes) graphs.insert(graphs.end(), each.graphs.begin(), each.graphs.end());
  return graphs;
}

}  // namespace

Node& Value::reader(const Use& use) { return graph_->model().edit(*use.node); }

const Node* Value::producer_if(Op op) const {
  return producer_ != nullptr && producer_->op == op ? producer_ : nullptr;
}

const Node* Value::sole_reader() const { return has_one_use() && !is_output() ? uses_.front().node : nullptr; }

bool Node::is_result() const { return this == &graph_->result(); }

Node* Node::following() const {
  Node* node = next_;
  while (node != nullptr && node->erased_) node = node->next_;
  return node;
}

void Node::set_input(size_t slot, Value* value) {
  if (slot >= inputs_.size()) {
    inputs_.resize(slot + 1);
    use_positions_.resize(slot + 1);
  }
  if (Value* old = inputs_[slot]) {
    const Use last = old->uses_.back();
    old->uses_[use_positions_[slot]] = last;
    old->reader(last).use_positions_[last.slot] = use_positions_[slot];
    old->uses_.pop_back();
    if (is_result()) --old->output_uses_;
  }
  inputs_[slot] = value;
  if (value == nullptr) return;
  use_positions_[slot] = static_cast<std::uint32_t>(value->uses_.size());
  value->uses_.push_back({this, static_cast<std::uint32_t>(slot)});
  if (is_result()) ++value->output_uses_;
}

void Node::keep_inputs(size_t count) {
  for (; inputs_.size() > count; inputs_.pop_back(), use_positions_.pop_back()) set_input(inputs_.size() - 1, nullptr);
}

const Attribute* Node::attribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

std::optional<std::int64_t> Node::integer(std::string_view key) const {
  const Attribute* found = attribute(key);
  return found != nullptr && !found->ints.empty() ? std::optional(found->ints.front()) : std::nullopt;
}

float Node::real(std::string_view key, float otherwise) const {
  const Attribute* found = attribute(key);
  return found != nullptr && !found->floats.empty() ? found->floats.front() : otherwise;
}

std::string_view Node::text(std::string_view key, std::string_view otherwise) const {
  const Attribute* found = attribute(key);
  return found != nullptr && !found->strings.empty() ? std::string_view(found->strings.front()) : otherwise;
}

const Ints* Node::integers(std::string_view key) const {
  const Attribute* found = attribute(key);
  return found != nullptr ? &found->ints : nullptr;
}

Graph* Node::graph_in(std::string_view key) const {
  const Attribute* found = attribute(key);
  return found != nullptr && !found->graphs.empty() ? found->graphs.front() : nullptr;
}

std::vector<Graph*> Node::subgraphs() { return graphs_in<Graph>(attributes); }

std::vector<const Graph*> Node::subgraphs() const { return graphs_in<const Graph>(attributes); }

std::string Node::describe() const {
  if (!name.empty()) return printable(op_type) + " node " + quote(name);
  const Value* first = optional_output(0);
  return printable(op_type) + " node" + (first != nullptr ? " that makes " + quote(first->name()) : "");
}

}  // namespace onnxsmith
