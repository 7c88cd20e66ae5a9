#include "verify/piecewise_run.h"

#include <algorithm>

#include "ops/purity.h"
#include "platform/temporary_file.h"

namespace onnxsmith {
namespace {

bool is_container(const Value& value) { return !value.type.is_tensor() && value.type.kind != Type::Kind::unknown; }

std::uint64_t weight_bytes(const Value& value) { return value.stored ? value.stored->tensor.byte_size() : 0; }

std::uint64_t weight_bytes_within(const Node& node) {
  std::uint64_t bytes = 0;
  for (const Value* output : node.outputs()) bytes += output != nullptr ? weight_bytes(*output) : 0;
  for (const Graph* subgraph : node.subgraphs()) {
    for (const Value* weight : subgraph->initializers()) bytes += weight_bytes(*weight);
    for (const Node& inner : subgraph->nodes()) bytes += weight_bytes_within(inner);
  }
  return bytes;
}

}  // namespace

PiecewiseRun::PiecewiseRun(Runner& runner, const Model& model, std::span<const RunInput> inputs,
                           Optimization optimization, std::uint64_t piece_bytes)
    : runner_(runner),
      model_(model),
      optimization_(optimization),
      piece_bytes_(piece_bytes),
      live_(inputs.size()),
      is_live_(model.value_id_limit()),
      is_from_weights_(model.value_id_limit()),
      readers_left_(model.value_id_limit()),
      has_run_(model.node_id_limit()),
      position_(model.node_id_limit()) {
  const Graph& graph = model.graph();
  for_each_value(graph, [&](const Value& value) { values_[value.name()] = &value; });
  feed(inputs);
  for (const Value* weight : graph.initializers()) is_from_weights_[weight->id()] = !is_live_[weight->id()];
  size_t position = 0;
  for (const Node& node : graph.nodes()) {
    position_[node.id()] = position++;
    bool is_from_weights = purity_of(node) != Purity::random;
    for (const Value* read : dependencies(node)) {
      ++readers_left_[read->id()];
      is_from_weights = is_from_weights && is_from_weights_[read->id()];
    }
    for (const Value* output : node.outputs()) {
      if (output != nullptr) is_from_weights_[output->id()] = is_from_weights;
    }
  }
}

void PiecewiseRun::feed(std::span<const RunInput> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    is_tentative_.push_back(inputs[i].is_tentative);
    for (const auto& [name, data] : inputs[i].feeds) {
      live_[i].values[name] = data;
      is_live_[values_.at(name)->id()] = true;
    }
  }
  // An input with a default is fed in every run or in none.
  for (const Value* input : model_.graph().inputs()) {
    if (!is_live_[input->id()] || !input->stored) continue;
    for (RunResult& run : live_) run.values.emplace(input->name(), input->stored->tensor);
  }
}

bool PiecewiseRun::is_at_hand(const Value& value) const { return is_live_[value.id()] || value.producer() == nullptr; }

// In order, and without those that only work on weights for another.
std::vector<const Node*> PiecewiseRun::nodes_needed_for(const std::vector<const Value*>& values) {
  std::vector<const Node*> nodes;
  std::set<std::uint32_t> seen;
  const auto need = [&](const Value& value) {
    if (!is_at_hand(value) && seen.insert(value.producer()->id()).second) nodes.push_back(value.producer());
  };
  for (const Value* value : values) need(*value);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const bool runs_again = has_run_[nodes[i]->id()];
    for (const Value* read : dependencies(*nodes[i])) {
      readers_left_[read->id()] += runs_again ? 1 : 0;
      if (!is_from_weights_[read->id()]) need(*read);
    }
  }
  std::ranges::sort(nodes, {}, [&](const Node* node) { return position_[node->id()]; });
  return nodes;
}

// Returns the bytes of the weights that the node brings into a piece, and adds the nodes that prepare them.
std::uint64_t PiecewiseRun::add_weights_of(const Node& node, std::set<std::uint32_t>& seen,
                                           std::vector<const Node*>& makers) const {
  std::uint64_t bytes = 0;
  for (std::vector<const Node*> pending{&node}; !pending.empty();) {
    const Node& reader = *pending.back();
    pending.pop_back();
    bytes += weight_bytes_within(reader);
    for (const Value* read : dependencies(reader)) {
      if (!is_from_weights_[read->id()] || !seen.insert(read->id()).second) continue;
      if (read->producer() == nullptr) {
        bytes += weight_bytes(*read);
      } else {
        makers.push_back(read->producer());
        pending.push_back(read->producer());
      }
    }
  }
  return bytes;
}

std::vector<std::vector<const Node*>> PiecewiseRun::pieces_of(const std::vector<const Node*>& nodes) const {
  // Only tensors pass between pieces. This is the last reader of each sequence or optional, by the producer's id.
  std::unordered_map<std::uint32_t, size_t> held_until;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* read : dependencies(*nodes[i])) {
      if (is_container(*read) && read->producer() != nullptr) held_until[read->producer()->id()] = i;
    }
  }
  std::vector<std::vector<const Node*>> pieces;
  std::set<std::uint32_t> seen;
  std::vector<const Node*> makers;
  std::uint64_t bytes = 0;
  size_t first_free = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::uint64_t added = add_weights_of(*nodes[i], seen, makers);
    if (pieces.empty() || (i >= first_free && bytes > 0 && added > 0 && bytes + added > piece_bytes_)) {
      pieces.emplace_back();
      seen.clear();
      bytes = add_weights_of(*nodes[i], seen, makers);
    } else {
      bytes += added;
    }
    pieces.back().push_back(nodes[i]);
    if (const auto held = held_until.find(nodes[i]->id()); held != held_until.end())
      first_free = std::max(first_free, held->second + 1);
  }
  return pieces;
}

// What the runs hold, with the sizes that inference has proved, so that the engine optimises as in the whole model.
Type PiecewiseRun::type_of(const Value& value) const {
  if (value.is_input()) return value.declared ? value.declared->type : value.type;
  std::optional<Type> type;
  for (const RunResult& run : live_) {
    if (run.failure) continue;
    const RuntimeValue& data = run.values.at(value.name());
    if (data.kind != RuntimeValue::Kind::tensor) {
      const DType dtype = data.items.empty() ? DType::float32 : data.items.front().tensor.dtype();
      return Type::container(Type::Kind::sequence, Type::tensor(dtype));
    }
    type = type ? either(*type, Type::of(data.tensor)) : Type::of(data.tensor);
  }
  if (!type || !type->shape) return type.value_or(value.type);
  if (value.rank() != std::ssize(*type->shape)) return without_shape(*type);
  for (size_t axis = 0; axis < type->shape->size(); ++axis) {
    if (!(*value.shape())[axis].constant()) (*type->shape)[axis] = Dim();
  }
  return *type;
}

// Counts the nodes as run.
GraphPart PiecewiseRun::part_for(const std::vector<const Node*>& nodes, const std::set<std::uint32_t>& wanted) {
  GraphPart part{nodes};
  std::set<std::uint32_t> seen;
  for (const Node* node : nodes) add_weights_of(*node, seen, part.nodes);
  std::ranges::sort(part.nodes, {}, [&](const Node* node) { return position_[node->id()]; });
  part.nodes.erase(std::ranges::unique(part.nodes).begin(), part.nodes.end());

  std::set<std::uint32_t> declared;
  for (const Node* node : nodes) {
    has_run_[node->id()] = true;
    for (const Value* read : dependencies(*node)) {
      --readers_left_[read->id()];
      const bool comes_from_outside = is_live_[read->id()] && !is_from_weights_[read->id()];
      if (comes_from_outside && declared.insert(read->id()).second) part.inputs.emplace_back(read, type_of(*read));
    }
    for (const Value* output : node->outputs()) {
      if (output != nullptr) declared.insert(output->id());
    }
  }
  for (const Node* node : nodes) {
    for (const Value* output : node->outputs()) {
      if (output == nullptr) continue;
      const bool is_read_later =
          readers_left_[output->id()] > 0 && !is_container(*output) && !is_from_weights_[output->id()];
      if (is_read_later || wanted.contains(output->id())) part.outputs.push_back(output);
    }
  }
  return part;
}

void PiecewiseRun::run_part(const GraphPart& part) {
  std::vector<RunInput> inputs;
  std::vector<RunResult*> runs;
  for (size_t i = 0; i < live_.size(); ++i) {
    if (live_[i].failure) continue;
    runs.push_back(&live_[i]);
    inputs.push_back({{}, is_tentative_[i]});
    for (const auto& [input, type] : part.inputs) {
      const auto data = live_[i].values.find(input->name());
      if (data != live_[i].values.end()) inputs.back().feeds.emplace_back(*data);
    }
  }
  if (runs.empty()) return;
  std::vector<std::string> names;
  for (const Value* output : part.outputs) {
    names.push_back(output->name());
    is_live_[output->id()] = true;
  }

  // The engine maps a data file, where it would copy weights that are within the model.
  TemporaryFile data;
  TemporaryFile file;
  const EncodedModel encoded = encode_part(model_, part, data.path().filename().string());
  encoded.write_data(data, [](std::uint64_t) {});
  data.finish();
  encoded.message.write_to(file);
  file.finish();
  std::vector<RunResult> outcomes = runner_.run_file(file.path(), inputs, names, optimization_);
  for (size_t i = 0; i < runs.size(); ++i) {
    runs[i]->failure = outcomes[i].failure;
    runs[i]->duration += outcomes[i].duration;
    runs[i]->magnitudes.merge(outcomes[i].magnitudes);
    for (auto& [name, result] : outcomes[i].values) runs[i]->values[name] = std::move(result);
  }
}

std::vector<RunResult> PiecewiseRun::take(const std::vector<std::string>& names) {
  std::vector<const Value*> values;
  std::set<std::uint32_t> wanted;
  for (const std::string& name : names) {
    const auto found = values_.find(name);
    if (found == values_.end()) throw RuntimeFailure(RuntimeFailure::Cause::refused, "a value is not in the model");
    values.push_back(found->second);
    wanted.insert(found->second->id());
  }
  const auto release = [&](const Value& value) {
    if (value.is_input() || readers_left_[value.id()] > 0 || wanted.contains(value.id())) return;
    is_live_[value.id()] = false;
    for (RunResult& run : live_) run.values.erase(value.name());
  };
  for (const std::vector<const Node*>& piece : pieces_of(nodes_needed_for(values))) {
    const GraphPart part = part_for(piece, wanted);
    run_part(part);
    for (const auto& [input, type] : part.inputs) release(*input);
  }

  std::vector<RunResult> outcomes(live_.size());
  for (size_t i = 0; i < live_.size(); ++i) {
    outcomes[i].failure = live_[i].failure;
    if (live_[i].failure) continue;
    outcomes[i].magnitudes = live_[i].magnitudes;
    outcomes[i].duration = live_[i].duration;
    for (const Value* value : values) {
      const bool is_weight = !is_live_[value->id()] && value->stored;
      outcomes[i].values[value->name()] = is_weight ? value->stored->tensor : live_[i].values[value->name()];
    }
  }
  wanted.clear();
  for (const Value* value : values) release(*value);
  return outcomes;
}

}  // namespace onnxsmith
