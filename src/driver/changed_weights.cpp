#include "driver/changed_weights.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "ops/traits.h"
#include "tensor/identity.h"
#include "verify/counterparts.h"

namespace onnxsmith {
namespace {

constexpr double kBeyondRounding = 1.0 / 64;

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

// As a share of the largest magnitude, a chunk at a time.
double change_in(const Tensor& a, const Tensor& b) {
  // The largest finite number stands for infinity as often as infinity does.
  const double unbounded = is_float(a.dtype()) ? std::min(1e30, largest_finite(a.dtype())) : 0x1p31 - 1;
  if (!is_arithmetic(a.dtype())) return 1;
  double largest = 0;
  double gap = 0;
  std::string scratch;
  for (std::uint64_t done = 0; done < a.byte_size(); done += Tensor::kChunkBytes) {
    const std::uint64_t size = std::min(Tensor::kChunkBytes, a.byte_size() - done);
    const std::vector<double> ours = decode_doubles(a.dtype(), a.view(done, size, scratch));
    const std::vector<double> theirs = decode_doubles(b.dtype(), b.view(done, size, scratch));
    for (size_t i = 0; i < ours.size(); ++i) {
      const double our = std::clamp(ours[i], -unbounded, unbounded);
      const double their = std::clamp(theirs[i], -unbounded, unbounded);
      largest = std::max({largest, std::abs(our), std::abs(their)});
      if (our != their && !std::isnan(our)) gap = std::max(gap, std::isnan(their) ? INFINITY : std::abs(our - their));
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

const Node* outermost(const Node* node) {
  while (node->graph().owner() != nullptr) node = node->graph().owner();
  return node;
}

// A shape, an axis or an index has several spellings, and is read whole.
bool is_layout(const Value& weight) {
  const Use& use = weight.uses().front();
  return is_integer(weight.dtype()) && bit_width(weight.dtype()) >= 32 && !is_elementwise(use.node->op) &&
         (use.slot != 0 || use.node->op == Op::Concat || use.node->op == Op::ConstantOfShape);
}

// The nodes of a tree may be numbered in any order, so only its floats tell of a change.
double change_in(const Node& node, const Attribute& ours, const Attribute& theirs) {
  if (ours.floats.empty() || theirs.floats.size() != ours.floats.size()) {
    const bool is_list = ours.ints.size() > 1 || ours.strings.size() > 1;
    return is_list && !node.op_type.starts_with("TreeEnsemble") && !same_value(ours, theirs) ? 1 : 0;
  }
  const auto tensor_of = [](const Attribute& each) {
    return Tensor::from_doubles(DType::float32, {std::ssize(each.floats)},
                                std::vector<double>(each.floats.begin(), each.floats.end()));
  };
  return change_in(tensor_of(ours), tensor_of(theirs));
}

std::vector<Suspect> suspects_in(const Graph& a, const Graph& b, const CompareReport& report) {
  const Weights ours = weights_in(a);
  const Weights theirs = weights_in(b);
  std::vector<Suspect> suspects;
  for (const std::string& name : report.changed_weights) {
    const auto weight = ours.find(name);
    if (weight == ours.end() || weight->second->uses().empty() || is_layout(*weight->second)) continue;
    const double size = change_in(weight->second->stored->tensor, theirs.at(name)->stored->tensor);
    const Node& reader = *outermost(weight->second->uses().front().node);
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
      const double size = other != nullptr ? change_in(*nodes[i], attribute, *other) : 0;
      if (size > kBeyondRounding) suspects.push_back({nodes[i], "its changed " + printable(attribute.name), size});
    }
  }
  return suspects;
}

}  // namespace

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
  const auto is_computed = [](const Value* value) { return value != nullptr && value->producer() != nullptr; };
  std::vector<const Value*> results;
  for (const Suspect& suspect : suspects) {
    std::ranges::copy_if(suspect.reader->outputs(), std::back_inserter(results), is_computed);
    std::ranges::copy_if(suspect.reader->inputs(), std::back_inserter(results), is_computed);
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
    // Another operand may have changed to make up for it, as when a scale has moved to the layer before.
    const auto is_moved = [&](const Value* operand) {
      return is_computed(operand) && errors.contains(operand->name()) && errors.at(operand->name()) > kBeyondRounding;
    };
    if (std::ranges::all_of(suspect.reader->outputs(), is_unmoved) &&
        std::ranges::none_of(suspect.reader->inputs(), is_moved)) {
      return fmt::format(
          "the {} reads {}, but no sample has reached the part that changed (give one that does with --sample-inputs "
          "or --sample-shape)",
          suspect.reader->describe(), suspect.change);
    }
  }
  return std::nullopt;
}

}  // namespace onnxsmith
