#include "ir/model_copy.h"

#include <unordered_map>

#include "ir/polynomial.h"

namespace onnxsmith {

// Copies every object as it is, erased ones too, and then turns its pointers to the copies.
class ModelCopier {
 public:
  ModelCopier(const Model& from, Model& to) : from_(from), to_(to) {}

  void run() {
    allocate();
    for (Symbol& symbol : to_.symbols_) relink(symbol);
    for (const auto& [name, dim] : from_.named_dims_) to_.named_dims_[name] = copy_of(dim);
    for (const Graph& graph : from_.graphs_) fill(*graphs_.at(&graph), graph);
    for (Node& node : to_.nodes_) relink(node);
    for (const Value& value : from_.values_) fill(to_.values_[value.id()], value);
    for (Function& function : to_.functions) {
      function.body = graphs_.at(function.body);
      relink(function.attribute_defaults);
    }
    to_.ir_version = from_.ir_version;
    to_.extra = from_.extra;
    to_.growth_ = from_.growth_;
  }

 private:
  void allocate() {
    for (const Graph& graph : from_.graphs_)
      graphs_.emplace(&graph, graph.is_main() ? &to_.graph() : &to_.new_graph(nullptr));
    to_.nodes_ = from_.nodes_;
    to_.symbols_ = from_.symbols_;
    for (const Value& value : from_.values_) to_.new_value(*graphs_.at(value.graph_), value.name());
    for (const Function& function : from_.functions) functions_[&function] = &to_.functions.emplace_back(function);
  }

  Node* copy_of(const Node* node) { return node != nullptr ? &to_.nodes_[node->id()] : nullptr; }
  const Symbol* copy_of(const Symbol* symbol) { return symbol != nullptr ? &to_.symbols_[symbol->id] : nullptr; }

  std::vector<Value*> copy_of(std::vector<Value*> values) {
    for (Value*& value : values) value = value != nullptr ? &to_.values_[value->id()] : nullptr;
    return values;
  }

  // Arithmetic could reach another normal form, now that more is known of the symbols, so the terms are copied.
  Dim copy_of(const Dim& dim) {
    if (dim.polynomial() == nullptr) return dim;
    if (const auto known = dims_.find(dim.polynomial()); known != dims_.end()) return known->second.second;
    Polynomial polynomial = *dim.polynomial();
    for (Term& term : polynomial.terms) {
      for (std::shared_ptr<const Atom>& factor : term.factors) {
        Atom atom = *factor;
        atom.symbol = copy_of(atom.symbol);
        for (Dim& operand : atom.operands) operand = copy_of(operand);
        factor = std::make_shared<const Atom>(std::move(atom));
      }
    }
    Dim copy(std::make_shared<const Polynomial>(std::move(polynomial)));
    dims_[dim.polynomial()] = {dim, copy};
    return copy;
  }

  Type copy_of(const Type& type) {
    return with_dims(type, [&](const Dim& dim) { return copy_of(dim); });
  }

  void relink(Symbol& symbol) {
    symbol.namesake = copy_of(symbol.namesake);
    symbol.equal_to = copy_of(symbol.equal_to);
    symbol.likely = copy_of(symbol.likely);
  }

  void relink(std::vector<Attribute>& attributes) {
    for (Attribute& attribute : attributes) {
      for (Graph*& graph : attribute.graphs) graph = graphs_.at(graph);
    }
  }

  void relink(Node& node) {
    node.graph_ = graphs_.at(node.graph_);
    node.previous_ = copy_of(node.previous_);
    node.next_ = copy_of(node.next_);
    node.inputs_ = copy_of(std::move(node.inputs_));
    node.outputs_ = copy_of(std::move(node.outputs_));
    relink(node.attributes);
    // An erased node may have called a function that is gone.
    const auto function = functions_.find(node.function);
    node.function = function != functions_.end() ? function->second : nullptr;
  }

  void fill(Graph& copy, const Graph& graph) {
    copy.name = graph.name;
    copy.extra = graph.extra;
    copy.opsets = graph.opsets;
    copy.output_slots = graph.output_slots;
    for (OutputSlot& slot : copy.output_slots) slot.declared.type = copy_of(slot.declared.type);
    copy.owner_ = copy_of(graph.owner_);
    copy.root_ = graphs_.at(graph.root_);
    copy.depth_ = graph.depth_;
    copy.result_ = copy_of(graph.result_);
    copy.first_ = copy_of(graph.first_);
    copy.last_ = copy_of(graph.last_);
    copy.inputs_ = copy_of(graph.inputs_);
    copy.initializers_ = copy_of(graph.initializers_);
    copy.initializers_stale_ = graph.initializers_stale_;
    copy.value_names_ = graph.value_names_;
    copy.node_names_ = graph.node_names_;
  }

  void fill(Value& copy, const Value& value) {
    copy.type = copy_of(value.type);
    if (value.contents) {
      Contents contents = *value.contents;
      for (Dim& item : contents.items) item = copy_of(item);
      copy.contents = std::make_shared<const Contents>(std::move(contents));
    }
    copy.range = value.range;
    if (value.declared) {
      copy.declared = std::make_unique<Declaration>(*value.declared);
      copy.declared->type = copy_of(value.declared->type);
    }
    if (value.stored) copy.stored = std::make_unique<StoredTensor>(*value.stored);
    if (value.sparse) copy.sparse = std::make_unique<SparseTensor>(*value.sparse);
    copy.is_trained = value.is_trained;
    copy.output_uses_ = value.output_uses_;
    copy.producer_ = copy_of(value.producer_);
    copy.uses_ = value.uses_;
    for (Use& use : copy.uses_) use.node = copy_of(use.node);
    copy.is_input_ = value.is_input_;
    copy.erased_ = value.erased_;
  }

  const Model& from_;
  Model& to_;
  std::unordered_map<const Graph*, Graph*> graphs_;
  std::unordered_map<const Function*, Function*> functions_;
  std::unordered_map<const Polynomial*, std::pair<Dim, Dim>>
      dims_;  // the original, which keeps the key alive, and its copy
};

std::unique_ptr<Model> clone(const Model& model) {
  auto copy = std::make_unique<Model>();
  ModelCopier(model, *copy).run();
  return copy;
}

}  // namespace onnxsmith
