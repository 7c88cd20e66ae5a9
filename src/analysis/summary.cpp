#include "analysis/summary.h"

namespace onnxsmith {

ModelSummary summarize(Model& model, std::uint64_t bytes) {
  ModelSummary summary{.bytes = bytes};
  for_each_node(model, [&](const Node& node) {
    ++summary.nodes;
    ++summary.operators[node.qualified_type()];
  });
  return summary;
}

ModelSummary summarize(const LoadedModel& loaded) {
  ModelSummary summary = summarize(*loaded.model, loaded.bytes);
  for (const std::string& op_type : loaded.notes.repeated_operators) {
    ++summary.nodes;
    ++summary.operators[op_type];
  }
  return summary;
}

bool has_dtype(const Model& model, DType dtype) {
  bool found = false;
  for_each_graph(model, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) { found = found || value.dtype() == dtype; });
  });
  return found;
}

}  // namespace onnxsmith
