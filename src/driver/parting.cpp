#include "driver/parting.h"

#include <algorithm>
#include <set>

namespace onnxsmith {
namespace {

// Back from the outputs that differ, as far as values do. One that differs and is then made good, as when a scale has
// moved into the weights before it, is not reached.
std::set<std::string_view> reached_from_outputs(const Graph& graph, const std::map<std::string_view, double>& errors,
                                                double noise) {
  std::set<std::string_view> reached;
  for (std::vector<const Value*> pending(graph.outputs().begin(), graph.outputs().end()); !pending.empty();) {
    const Value& value = *pending.back();
    pending.pop_back();
    const auto error = errors.find(value.name());
    if (value.producer() == nullptr || (error != errors.end() && error->second <= noise) ||
        !reached.insert(value.name()).second)
      continue;
    for (const Value* read : dependencies(*value.producer())) pending.push_back(read);
  }
  return reached;
}

std::optional<ValueError> find_parting(const Graph& graph, const CompareReport& report) {
  constexpr double kNoiseShare = 1e-2;
  constexpr double kFloorShare = 0.1;
  std::map<std::string_view, double> errors;
  for (const ValueError& each : report.trace) errors[each.value] = each.error;
  double worst = 0;
  for (const Value* output : graph.outputs())
    worst = std::max(worst, errors.contains(output->name()) ? errors.at(output->name()) : 0);
  const double level = std::min(worst, std::max(*report.verification.tolerance, 1e-6));
  const std::set<std::string_view> reached = reached_from_outputs(graph, errors, level * kNoiseShare);

  // A value that only one model has passes on the error that reaches it. Beyond 1, all errors are alike.
  std::vector<double> carried(graph.model().value_id_limit());
  std::optional<ValueError> parting;
  double steepest = 0;
  for (const Node& node : graph.nodes()) {
    double incoming = 0;
    for (const Value* read : dependencies(node)) incoming = std::max(incoming, carried[read->id()]);
    for (const Value* output : node.outputs()) {
      if (output == nullptr) continue;
      const auto error = errors.find(output->name());
      carried[output->id()] = error != errors.end() ? std::min(error->second, 1.0) : incoming;
      if (error == errors.end() || !reached.contains(output->name())) continue;
      const double growth = carried[output->id()] / std::max(incoming, level * kFloorShare);
      if (growth <= steepest) continue;
      steepest = growth;
      parting = {output->name(), node.name, error->second};
    }
  }
  return parting;
}

}  // namespace

void locate_parting(Verifier& verifier, const Candidate& candidate, CompareReport& report) {
  const Graph& graph = verifier.original().graph();
  report.first_difference = find_parting(graph, report);
  if (!report.first_difference) return;
  std::map<std::string_view, size_t> positions;
  const Value* parting = nullptr;
  for_each_value(graph, [&](const Value& value) {
    positions.emplace(value.name(), positions.size());
    if (value.name() == report.first_difference->value) parting = &value;
  });
  std::ranges::move(verifier.trace(candidate, parting), std::back_inserter(report.trace));
  std::ranges::sort(report.trace, {}, [&](const ValueError& each) { return positions.at(each.value); });
  report.first_difference = find_parting(graph, report);
}

}  // namespace onnxsmith
