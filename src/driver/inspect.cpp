#include "onnxsmith/inspect.h"

#include "analysis/cost.h"
#include "analysis/figures.h"
#include "analysis/summary.h"
#include "analysis/weight_census.h"
#include "driver/assess.h"
#include "driver/defects.h"
#include "driver/guarded.h"
#include "driver/input.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "ir/interface.h"
#include "targets/assessment.h"
#include "transforms/simplify/inline_functions.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

Port port_of(const Value& value, const Type& type) { return {value.name(), to_string(type)}; }

void describe_interface(const Graph& graph, bool is_inferred, InspectReport& report) {
  report.inputs.clear();
  report.outputs.clear();
  for (const Value* input : required_inputs(graph)) report.inputs.push_back(port_of(*input, input->declared->type));
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
    const Value& output = *graph.outputs()[slot];
    const bool knows_better = is_inferred && output.shape() != nullptr && is_fixed_by_inputs(*output.shape());
    report.outputs.push_back(port_of(output, knows_better ? output.type : graph.output_slots[slot].declared.type));
  }
}

// What the file says, however broken its graph is.
void describe_file(const LoadedModel& loaded, InspectReport& report) {
  Model& model = *loaded.model;
  report.producer = trim(std::string(find_bytes(model.extra, field::model::producer_name)) + " " +
                         std::string(find_bytes(model.extra, field::model::producer_version)));
  report.ir_version = model.ir_version;
  for (const OpsetImport& import : model.graph().opsets)
    report.opsets[import.domain.empty() ? "ai.onnx" : import.domain] = import.version;
  report.summary = summarize(loaded);
  describe_interface(model.graph(), false, report);
  count_weights(model, !loaded.notes.lacks_data, report);
}

void describe_run(const Input& input, const InspectOptions& options, InspectReport& report) {
  Context& repaired = *input.repaired;
  report.findings = defects_of(repaired);
  if (!options.target.empty()) assess(repaired, input.target, file_facts(input.path, input.file), report.findings);
  sort_findings(report.findings);

  inline_all_functions(repaired);
  const Graph& graph = repaired.model.graph();
  describe_interface(graph, true, report);
  RunFigures figures = figures_of(graph);
  report.macs = std::move(figures.macs);
  report.intermediate_bytes = std::move(figures.intermediate_bytes);
  report.peak_bytes = std::move(figures.peak_bytes);
  if (!options.nodes) return;
  for (const Node& node : graph.nodes()) {
    NodeInfo info{node.name,
                  node.qualified_type(),
                  {},
                  node.schema != nullptr ? multiply_adds(node).constant() : std::nullopt,
                  figures.live_bytes[report.node_list.size()]};
    for (const Value* output : node.outputs()) {
      if (output != nullptr) info.outputs.push_back(port_of(*output, output->type));
    }
    report.node_list.push_back(std::move(info));
  }
}

InspectReport run_inspect(const fs::path& input, const InspectOptions& given) {
  const OptimizeOptions options{.dims = given.dims, .input_shapes = given.input_shapes, .target = given.target};
  const NamedTarget target = find_target(given.target);
  const Scorer* scorer = target.scorer();
  InspectReport report{.input = input};
  LoadedModel loaded = read_model(input, Leniency::lenient);
  describe_file(loaded, report);
  if (scorer != nullptr) report.neurogolf = scorer->score(*loaded.model, file_facts(input, loaded)).score;

  std::vector<std::string> problems = loaded.notes.problems;
  try {
    if (problems.empty()) {
      const Input repaired = repair_input(input, std::move(loaded), options);
      // Now that the nodes are resolved, their kernels can be looked up.
      if (scorer != nullptr && report.neurogolf->accepted) report.neurogolf = repaired.summary.neurogolf;
      describe_run(repaired, given, report);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    problems.emplace_back(error.what());
  }
  for (const std::string& problem : problems) report.findings.push_back(beyond_repair(problem));
  if (!problems.empty()) report.macs = report.intermediate_bytes = report.peak_bytes = {std::nullopt, {"a repair"}};
  return report;
}

}  // namespace

InspectReport inspect(const fs::path& input, const InspectOptions& options) {
  return guarded([&] { return run_inspect(input, options); });
}

}  // namespace onnxsmith
