#include "transforms/simplify/fold_evaluation.h"

#include <algorithm>

#include "format/encode.h"
#include "ops/evaluate.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

// A small result is worked out at once, so that it is not computed again at every read.
constexpr std::uint64_t kSmallestRecipe = 1 << 14;

}  // namespace

FoldEvaluation::FoldEvaluation(const FoldPlan& plan, Engine* engine) : engine_(engine) {
  std::vector<const Node*> remaining;
  for (const Node* node : plan.needed) {
    if (evaluate_natively(*node)) continue;
    // One such node would keep the whole batch from loading.
    (node->schema->since_version > newest_runtime_opset() ? failed_ : remaining).push_back(node);
  }
  // The runtime's time to load a model grows with the square of its outputs.
  constexpr size_t kLargestBatch = 512;
  for (size_t first = 0; first < remaining.size(); first += kLargestBatch) {
    ++runs_left_;
    evaluate_in_runtime(std::span(remaining).subspan(first, std::min(kLargestBatch, remaining.size() - first)));
  }
}

const Tensor* FoldEvaluation::result(const Value& value) const {
  const auto found = results_.find(value.id());
  return found != results_.end() ? &found->second : value.constant();
}

bool FoldEvaluation::evaluate_natively(const Node& node) {
  std::vector<const Tensor*> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(input != nullptr ? result(*input) : nullptr);
    if (input != nullptr && inputs.back() == nullptr) return false;
  }
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    if (node.outputs()[slot] == nullptr) continue;
    std::optional<Tensor> tensor = evaluate(node, slot, inputs);
    if (!tensor) return false;
    if (tensor->dtype() != DType::string && tensor->byte_size() < kSmallestRecipe)
      tensor = Tensor(tensor->dtype(), tensor->shape(), tensor->bytes());
    results_[node.output(slot).id()] = std::move(*tensor);
  }
  return true;
}

void FoldEvaluation::evaluate_in_runtime(std::span<const Node* const> nodes) {
  if (nodes.empty()) return;
  try {
    if (engine_ != nullptr && obstacle_.empty() && --runs_left_ >= 0) return run_batch(nodes);
  } catch (const RuntimeFailure& failure) {
    if (!failure.blames_model()) obstacle_ = failure.what();
    if (failure.blames_model() && nodes.size() > 1) {
      evaluate_in_runtime(nodes.first(nodes.size() / 2));
      return evaluate_in_runtime(nodes.subspan(nodes.size() / 2));
    }
  }
  failed_.insert(failed_.end(), nodes.begin(), nodes.end());
}

void FoldEvaluation::run_batch(std::span<const Node* const> nodes) {
  Model batch;
  Graph& graph = batch.graph();
  batch.ir_version = 8;
  // The oldest opset that gives each node the meaning that it has, in case the model's is too new for the runtime.
  graph.opsets = {{"", 7}};
  std::map<std::uint32_t, Value*> copies;
  std::vector<const Value*> outputs;
  std::vector<std::string> names;
  for (const Node* node : nodes) {
    const auto is_missing = [&](const Value* input) {
      return input != nullptr && !copies.contains(input->id()) && result(*input) == nullptr;
    };
    if (std::ranges::any_of(node->inputs(), is_missing)) continue;
    graph.opsets.front().version = std::max<std::int64_t>(graph.opsets.front().version, node->schema->since_version);
    std::vector<Value*> inputs;
    for (const Value* input : node->inputs()) {
      if (input != nullptr && !copies.contains(input->id()))
        copies[input->id()] = &graph.add_constant(*result(*input), "constant");
      inputs.push_back(input != nullptr ? copies[input->id()] : nullptr);
    }
    Node& copy = graph.add_node(node->op, inputs, node->attributes, "", nullptr, 0);
    for (size_t slot = 0; slot < node->outputs().size(); ++slot) {
      const Value* output = node->outputs()[slot];
      if (output == nullptr) continue;
      Value& added = graph.add_node_output(copy, slot, names.emplace_back(graph.value_names().fresh("result")));
      graph.add_output(added, {{without_shape(output->type)}});
      copies[output->id()] = &added;
      outputs.push_back(output);
    }
  }
  if (outputs.empty()) return;

  Session& session = engine_->load({.bytes = encode_model(batch).message.to_string()});
  const std::vector<RuntimeValue> data = session.run({}, names);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (data[i].kind != RuntimeValue::Kind::tensor || contradicts(outputs[i]->type, Type::of(data[i].tensor))) {
      failed_.push_back(outputs[i]->producer());
      continue;
    }
    bytes_held_ += static_cast<std::int64_t>(data[i].tensor.byte_size());
    results_[outputs[i]->id()] = data[i].tensor;
  }
}

}  // namespace onnxsmith
