#include "ir/well_formed.h"

#include <fmt/format.h>

#include "base/text.h"

namespace onnxsmith {
namespace {

class Inspection {
 public:
  explicit Inspection(const Model& model) : is_defined_(model.value_id_limit()) {}

  void visit(const Graph& graph) {
    for (const Value* input : graph.inputs()) define(*input);
    for (const Value* initializer : graph.initializers()) define(*initializer);
    for (const Node& node : graph.nodes()) {
      check_reads(node);
      for (const Graph* subgraph : node.subgraphs()) visit(*subgraph);
      for (const Value* output : node.outputs()) {
        if (output != nullptr) define(*output);
      }
    }
    check_reads(graph.result());
  }

  std::optional<std::string> fault;

 private:
  void define(const Value& value) {
    is_defined_[value.id()] = true;
    for (const Use& use : value.uses()) {
      if (!fault && (use.node->is_erased() || use.node->optional_input(use.slot) != &value))
        fault = fmt::format("the value {} lists a use that is gone", quote(value.name()));
    }
  }

  void check_reads(const Node& node) {
    for (const Value* input : node.inputs()) {
      if (fault || input == nullptr) continue;
      if (input->is_erased() || !is_defined_[input->id()] || !input->graph().encloses(node.graph()))
        fault = fmt::format("the {} reads {}, which does not come before it", node.describe(), quote(input->name()));
    }
  }

  std::vector<bool> is_defined_;
};

}  // namespace

std::optional<std::string> find_malformation(const Model& model) {
  Inspection inspection(model);
  inspection.visit(model.graph());
  for (const Function& function : model.functions) inspection.visit(*function.body);
  return inspection.fault;
}

}  // namespace onnxsmith
