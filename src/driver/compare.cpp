#include "onnxsmith/compare.h"

#include <algorithm>
#include <set>

#include "analysis/summary.h"
#include "driver/baseline.h"
#include "driver/changed_weights.h"
#include "driver/defects.h"
#include "driver/engines.h"
#include "driver/guarded.h"
#include "driver/parting.h"
#include "driver/pipeline.h"
#include "ir/interface.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;
using Ports = std::vector<std::pair<std::string, Type>>;

Ports inputs_of(const Graph& graph) {
  Ports ports;
  for (const Value* input : required_inputs(graph)) ports.emplace_back(input->name(), input->declared->type);
  return ports;
}

Ports outputs_of(const Graph& graph) {
  Ports ports;
  for (size_t slot = 0; slot < graph.visible_output_count(); ++slot)
    ports.emplace_back(graph.outputs()[slot]->name(), graph.output_slots[slot].declared.type);
  return ports;
}

// By name, and those that are left over by position, if they are as many. False if one has no partner.
bool pair_up(const Ports& a, const Ports& b, std::string_view kind, Renaming& renamed,
             std::vector<std::string>& changes) {
  const auto left_over = [](Ports ports, const Ports& others) {
    std::erase_if(
        ports, [&](const auto& port) { return std::ranges::count(others, port.first, &Ports::value_type::first) > 0; });
    return ports;
  };
  const Ports only_a = left_over(a, b);
  const Ports only_b = left_over(b, a);
  const bool is_paired = only_a.size() == only_b.size();
  for (size_t i = 0; i < only_a.size(); ++i) {
    if (is_paired) renamed[only_a[i].first] = only_b[i].first;
    changes.push_back(fmt::format("the {} {} is {}", kind, quote(only_a[i].first),
                                  is_paired ? quote(only_b[i].first) + " in B" : "only in A"));
  }
  for (size_t i = 0; !is_paired && i < only_b.size(); ++i)
    changes.push_back(fmt::format("the {} {} is only in B", kind, quote(only_b[i].first)));

  std::vector<std::ptrdiff_t> positions;
  for (const auto& [name, type] : a) {
    const auto partner = std::ranges::find(b, renamed(name), &Ports::value_type::first);
    if (partner == b.end()) continue;
    positions.push_back(partner - b.begin());
    if (to_string(type) != to_string(partner->second))
      changes.push_back(fmt::format("the {} {} is {} in A and {} in B", kind, quote(name), printable(to_string(type)),
                                    printable(to_string(partner->second))));
  }
  if (!std::ranges::is_sorted(positions)) changes.push_back(fmt::format("the {}s come in another order", kind));
  return is_paired;
}

// The sizes that only B has fixed are the ones that both take.
InputShapes dims_fixed_in_b(const Graph& a, const Graph& b, const Renaming& renamed) {
  InputShapes shapes;
  for (const Value* input : required_inputs(a)) {
    const Value* partner = find_input(b, renamed(input->name()));
    if (partner == nullptr || partner->shape() == nullptr || !input->type.is_tensor() ||
        contradicts(input->type, Type::tensor(input->dtype(), partner->type.shape)))
      continue;
    for (const Dim& dim : *partner->shape()) shapes[input->name()].push_back(dim.constant().value_or(-1));
  }
  return shapes;
}

void look_inside(Verifier& verifier, const Candidate& candidate, bool wants_trace, CompareReport& report) {
  Verification& verdict = report.verification;
  for (const OutputMeasures& measures : verdict.measures) {
    const Values outputs = verifier.original().graph().outputs();
    const Node* producer = (*std::ranges::find(outputs, measures.output, &Value::name))->producer();
    if (measures.max_error)
      report.outputs.push_back({measures.output, producer != nullptr ? producer->name : "", *measures.max_error});
  }
  const bool has_parted = verdict.status == VerificationStatus::differs || !report.changed_weights.empty();
  if (has_parted || wants_trace) report.trace = verifier.trace(candidate);
  if (has_parted) locate_parting(verifier, candidate, report);
  if (verdict.status != VerificationStatus::verified) return;
  if (std::optional<std::string> unread = find_unread_change(verifier, candidate, report)) {
    verdict.status = VerificationStatus::unverified;
    verdict.reason = std::move(*unread);
  }
}

CompareReport run_compare(const fs::path& path_a, const fs::path& path_b, const CompareOptions& given) {
  const auto read = [](const fs::path& path, const OptimizeOptions& options) {
    try {
      return read_input(path, options);
    } catch (const Error& error) {
      throw Error(error.kind(), printable(path.string()) + ": " + error.what());
    }
  };
  chosen_engine(given.verification);
  const OptimizeOptions options_a{.verification = given.verification};
  const OptimizeOptions options_b;
  Input a = read(path_a, options_a);
  const Input b = read(path_b, options_b);
  Model& model_a = a.repaired->model;
  Model& model_b = b.repaired->model;
  const Graph& graph_a = model_a.graph();
  const Graph& graph_b = model_b.graph();
  CompareReport report{path_a, path_b, a.summary, b.summary, {}, changed_weights(graph_a, graph_b)};

  Renaming renamed;
  const bool has_inputs = pair_up(inputs_of(graph_a), inputs_of(graph_b), "input", renamed, report.interface_changes);
  const bool has_outputs =
      pair_up(outputs_of(graph_a), outputs_of(graph_b), "output", renamed, report.interface_changes);
  const bool b_runs_as_it_is = b.file.encoding == Encoding::binary &&
                               std::ranges::count(defects_of(*b.repaired), Severity::error, &Finding::severity) == 0;
  Pipeline(b, options_b).run(Stage::declare, *b.repaired);
  Baseline baseline(std::move(a.repaired), a, options_a, Purpose::comparing,
                    has_half_floats(model_a) || has_half_floats(model_b),
                    {&graph_b, renamed, dims_fixed_in_b(graph_a, graph_b, renamed)});
  Verifier& verifier = baseline.verifier();

  const Candidate candidate{model_b, b_runs_as_it_is ? path_b : fs::path(), renamed};

  if (has_inputs) report.verification = verifier.check(candidate);
  Verification& verdict = report.verification;

  if (!has_inputs || !has_outputs) {
    verdict.status = VerificationStatus::differs;
    verdict.reason = has_inputs ? "their outputs do not pair up" : "their inputs do not pair up, so they were not run";
  }
  if (verdict.max_error) look_inside(verifier, candidate, given.trace, report);
  return report;
}

}  // namespace

CompareReport compare(const fs::path& a, const fs::path& b, const CompareOptions& options) {
  return guarded([&] { return run_compare(a, b, options); });
}

}  // namespace onnxsmith
