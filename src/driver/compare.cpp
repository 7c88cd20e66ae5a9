#include "onnxsmith/compare.h"

#include <algorithm>
#include <set>

#include "analysis/summary.h"
#include "driver/baseline.h"
#include "driver/defects.h"
#include "driver/guarded.h"
#include "driver/pipeline.h"
#include "ir/interface.h"
#include "tensor/identity.h"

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

std::vector<std::string> changed_weights(const Graph& a, const Graph& b) {
  std::map<std::string_view, const Tensor*> theirs;
  for_each_value(b, [&](const Value& value) {
    if (value.stored) theirs[value.name()] = &value.stored->tensor;
  });
  std::vector<std::string> names;
  for_each_value(a, [&](const Value& value) {
    const auto other = value.stored ? theirs.find(value.name()) : theirs.end();
    if (other != theirs.end() && layout_hash(*other->second) == layout_hash(value.stored->tensor) &&
        !identical(*other->second, value.stored->tensor))
      names.push_back(value.name());
  });
  return names;
}

// Back from the outputs that differ, as far as values do. One that differs and is then made good, as when a scale has
// moved into the weights before it, is not reached.
std::optional<ValueError> first_parting(const Graph& graph, const CompareReport& report) {
  constexpr double kNoiseShare = 1e-2;
  double worst = 0;
  for (const ValueError& output : report.outputs) worst = std::max(worst, output.error);
  const double noise = std::min(worst, *report.verification.tolerance) * kNoiseShare;
  std::map<std::string_view, double> errors;
  for (const ValueError& each : report.trace) errors[each.value] = each.error;
  // Where nothing else differs up to a changed weight, even the least error is no noise.
  const auto first_error = std::ranges::find_if(report.trace, [](const ValueError& each) { return each.error > 0; });

  std::set<std::string_view> reached;
  std::vector<const Value*> pending(graph.outputs().begin(), graph.outputs().end());
  while (!pending.empty()) {
    const Value& value = *pending.back();
    pending.pop_back();
    const auto error = errors.find(value.name());
    if (value.producer() == nullptr || (error != errors.end() && error->second <= noise) ||
        !reached.insert(value.name()).second)
      continue;
    for (const Value* read : dependencies(*value.producer())) pending.push_back(read);
  }
  for (const Node& node : graph.nodes()) {
    const auto is_changed = [&](const Value* read) {
      return std::ranges::count(report.changed_weights, read->name()) > 0;
    };
    if (first_error != report.trace.end() && node.name == first_error->node &&
        std::ranges::any_of(dependencies(node), is_changed))
      return *first_error;
  }
  const auto first =
      std::ranges::find_if(report.trace, [&](const ValueError& each) { return reached.contains(each.value); });
  return first != report.trace.end() ? std::optional(*first) : std::nullopt;
}

// A changed weight may meet only zeros, as in a channel that a Relu has shut.
void note_silent_reader(const Graph& graph, CompareReport& report) {
  for (const Node& node : graph.nodes()) {
    for (const Value* read : dependencies(node)) {
      if (std::ranges::count(report.changed_weights, read->name()) == 0) continue;
      report.verification.notes.push_back(
          fmt::format("the {} reads the changed weight {}, but no value was seen to differ on these samples",
                      node.describe(), quote(read->name())));
      return;
    }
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
  VerifyOptions sampling = given.verification;
  // Where only B is static, its shapes are the ones that both take.
  for (const auto& [name, type] : inputs_of(graph_a)) {
    const Value* partner = find_input(graph_b, renamed(name));
    if (partner == nullptr || !static_bytes(partner->type) || !type.is_tensor() ||
        contradicts(find_input(graph_a, name)->type, Type::tensor(type.dtype, partner->type.shape)))
      continue;
    sampling.sample_shapes.try_emplace(name, *to_ints(*partner->shape()));
  }
  Baseline baseline(std::move(a.repaired), a, options_a, sampling, has_half_floats(model_a) || has_half_floats(model_b),
                    kModelsAAndB);
  Verifier& verifier = baseline.verifier();
  Pipeline(b, options_b).run(Stage::declare, *b.repaired);
  const std::optional<Runnable> repaired_b =
      b_runs_as_it_is ? std::nullopt : std::make_optional<Runnable>(model_b, Arithmetic::native);
  const Candidate candidate{model_b, repaired_b ? repaired_b->path() : path_b, renamed};

  if (has_inputs) report.verification = verifier.check(candidate);
  Verification& verdict = report.verification;

  if (verdict.max_error) report.outputs = verifier.errors_of(candidate, Verifier::Values::outputs);
  if (!has_inputs || !has_outputs) {
    verdict.status = VerificationStatus::differs;
    verdict.reason = has_inputs ? "their outputs do not pair up" : "their inputs do not pair up, so they were not run";
  }
  const bool has_parted =
      verdict.max_error && (verdict.status == VerificationStatus::differs || !report.changed_weights.empty());
  if (verdict.max_error && (has_parted || given.trace))
    report.trace = verifier.errors_of(candidate, has_parted ? Verifier::Values::all : Verifier::Values::some);
  if (has_parted) report.first_difference = first_parting(graph_a, report);
  if (has_parted && !report.first_difference && verdict.status == VerificationStatus::verified)
    note_silent_reader(graph_a, report);
  return report;
}

}  // namespace

CompareReport compare(const fs::path& a, const fs::path& b, const CompareOptions& options) {
  return guarded([&] { return run_compare(a, b, options); });
}

}  // namespace onnxsmith
