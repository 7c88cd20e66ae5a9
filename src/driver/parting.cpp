#include "driver/parting.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "tensor/identity.h"
#include "verify/comparison.h"
#include "verify/counterparts.h"

namespace onnxsmith {
namespace {

using Weights = std::map<std::string_view, const Value*>;

Weights weights_in(const Graph& main) {
  Weights weights;
  for_each_graph(main, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (value.stored) weights[value.name()] = &value;
    });
  });
  return weights;
}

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

// As a share of the largest magnitude, a chunk at a time.
double change_in(const Tensor& a, const Tensor& b) {
  if (!is_arithmetic(a.dtype())) return 1;
  double largest = 0;
  double gap = 0;
  std::string scratch;
  for (std::uint64_t done = 0; done < a.byte_size(); done += Tensor::kChunkBytes) {
    const std::uint64_t size = std::min(Tensor::kChunkBytes, a.byte_size() - done);
    const std::vector<double> ours = decode_doubles(a.dtype(), a.view(done, size, scratch));
    const std::vector<double> theirs = decode_doubles(b.dtype(), b.view(done, size, scratch));
    for (size_t i = 0; i < ours.size(); ++i) {
      largest = std::max({largest, std::abs(ours[i]), std::abs(theirs[i])});
      if (ours[i] != theirs[i] && !std::isnan(ours[i]))
        gap = std::max(gap, std::isnan(theirs[i]) ? INFINITY : std::abs(ours[i] - theirs[i]));
    }
  }
  return gap < largest ? gap / largest : gap > 0 ? 1 : 0;
}

// A node of the main graph, with what has changed in it.
struct Suspect {
  const Node* reader;
  std::string change;
  double size;
};

const Node& outermost(const Node& node) {
  return node.graph().owner() != nullptr ? outermost(*node.graph().owner()) : node;
}

std::vector<Suspect> suspects_in(const Graph& a, const Graph& b, const CompareReport& report) {
  constexpr double kBeyondRounding = 1.0 / 64;
  const Weights ours = weights_in(a);
  const Weights theirs = weights_in(b);
  std::vector<Suspect> suspects;
  for (const std::string& name : report.changed_weights) {
    const auto weight = ours.find(name);
    if (weight == ours.end() || weight->second->uses().empty()) continue;
    const double size = change_in(weight->second->stored->tensor, theirs.at(name)->stored->tensor);
    const Node& reader = outermost(*weight->second->uses().front().node);
    if (size > std::max(kBeyondRounding, *report.verification.tolerance) && !reader.is_result())
      suspects.push_back({&reader, "the changed weight " + quote(name), size});
  }
  // Trees and other classical models hold their weights in attributes.
  const auto is_classical = [](const Node& node) { return node.domain == "ai.onnx.ml"; };
  const std::vector<const Node*> nodes = nodes_such_as(a, is_classical);
  const std::vector<const Node*> others = counterparts(nodes, nodes_such_as(b, is_classical));
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Attribute& attribute : nodes[i]->attributes) {
      const Attribute* other = others[i] != nullptr ? others[i]->attribute(attribute.name) : nullptr;
      if (other == nullptr || attribute.floats.empty() || other->floats.size() != attribute.floats.size()) continue;
      const auto tensor_of = [](const Attribute& each) {
        return Tensor::from_doubles(DType::float32, {std::ssize(each.floats)},
                                    std::vector<double>(each.floats.begin(), each.floats.end()));
      };
      const double size = change_in(tensor_of(attribute), tensor_of(*other));
      if (size > kBeyondRounding) suspects.push_back({nodes[i], "its changed " + printable(attribute.name), size});
    }
  }
  return suspects;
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

std::vector<std::string> changed_weights(const Graph& a, const Graph& b) {
  const Weights theirs = weights_in(b);
  std::vector<std::string> names;
  for_each_graph(a, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      const auto other = value.stored ? theirs.find(value.name()) : theirs.end();
      if (other == theirs.end()) return;
      const Tensor& tensor = other->second->stored->tensor;
      const Tensor& own = value.stored->tensor;
      if (tensor.dtype() == own.dtype() && tensor.shape() == own.shape() && !identical(tensor, own))
        names.push_back(value.name());
    });
  });
  return names;
}

std::optional<std::string> find_unread_change(Verifier& verifier, const Candidate& candidate,
                                              const CompareReport& report) {
  // A lookup passes a change on whole, if it reads that row at all.
  constexpr double kLookedUpShare = 1.0 / 16;
  const std::vector<Suspect> suspects = suspects_in(verifier.original().graph(), candidate.model.graph(), report);
  std::vector<const Value*> results;
  for (const Suspect& suspect : suspects) {
    std::ranges::copy_if(suspect.reader->outputs(), std::back_inserter(results),
                         [](const Value* output) { return output != nullptr; });
  }
  if (results.empty()) return std::nullopt;
  std::map<std::string, double> errors;
  for (const ValueError& each : verifier.errors_of(candidate, results)) errors[each.value] = each.error;
  for (const Suspect& suspect : suspects) {
    const bool looks_up = suspect.reader->op == Op::Gather || suspect.reader->op == Op::Slice;
    const auto is_unmoved = [&](const Value* output) {
      const auto error = output != nullptr ? errors.find(output->name()) : errors.end();
      return output == nullptr ||
             (error != errors.end() && error->second <= (looks_up ? kLookedUpShare * suspect.size : 0));
    };
    if (std::ranges::all_of(suspect.reader->outputs(), is_unmoved)) {
      return fmt::format(
          "the {} reads {}, but no sample has reached the part that changed (give one that does with --sample-inputs "
          "or --sample-shape)",
          suspect.reader->describe(), suspect.change);
    }
  }
  return std::nullopt;
}

}  // namespace onnxsmith
