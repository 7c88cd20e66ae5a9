#include "passes/expand_fused.h"

#include <algorithm>
#include <array>

#include "ops/resolve.h"

namespace onnxsmith {
namespace {

struct Activation {
  std::string_view name;
  Op op;
  std::vector<std::string> parameters;
};

const Activation* activation_of(const Node& node) {
  static const std::vector<Activation> known{{"Relu", Op::Relu, {}},
                                             {"Tanh", Op::Tanh, {}},
                                             {"Sigmoid", Op::Sigmoid, {}},
                                             {"LeakyRelu", Op::LeakyRelu, {"alpha"}},
                                             {"HardSigmoid", Op::HardSigmoid, {"alpha", "beta"}},
                                             {"Clip", Op::Clip, {"min", "max"}}};
  const auto found = std::ranges::find(known, node.text("activation", ""), &Activation::name);
  if (found == known.end()) return nullptr;
  const Attribute* given = node.attribute("activation_params");
  return (given != nullptr ? given->floats.size() : 0) == found->parameters.size() ? &*found : nullptr;
}

void expand(Node& fused, const Activation& activation) {
  constexpr std::int64_t kClipTakesInputsSince = 11;
  Graph& graph = fused.graph();
  const auto add = [&](Op op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes) {
    Node& node = graph.add_node(op, inputs, std::move(attributes), fused.name + "_", &fused);
    resolve_operator(node);
    return &node.output();
  };

  std::vector<Value*> inputs{&fused.input(0), &fused.input(1)};
  if (Value* bias = fused.optional_input(2)) inputs.push_back(bias);
  std::vector<Attribute> attributes = fused.attributes;
  std::erase_if(attributes, [](const Attribute& each) { return each.name.starts_with("activation"); });
  Value* result = add(Op::Conv, inputs, std::move(attributes));
  result->producer()->name = fused.name;
  if (Value* residual = fused.optional_input(3)) result = add(Op::Add, {result, residual}, {});

  std::vector<Value*> operands{result};
  std::vector<Attribute> settings;
  for (size_t i = 0; i < activation.parameters.size(); ++i) {
    const float number = fused.attribute("activation_params")->floats[i];
    if (activation.op == Op::Clip && graph.opset() >= kClipTakesInputsSince) {
      operands.push_back(
          &graph.add_constant(Tensor::from_doubles(DType::float32, {}, std::vector<double>{number}), "bound"));
    } else {
      settings.emplace_back(activation.parameters[i], number);
    }
  }
  result = add(activation.op, operands, std::move(settings));

  if (!fused.output().is_output()) Graph::swap_names(fused.output(), *result);
  graph.replace(fused.output(), *result);
  graph.erase(fused);
}

}  // namespace

void expand_fused_convolutions(Model& model) {
  constexpr std::int64_t kAddBroadcastsSince = 7;
  std::vector<Node*> found;
  for_each_node(model.graph(), [&](Node& node) {
    if (node.domain == "com.microsoft" && node.op_type == "FusedConv" && node.function == nullptr &&
        node.graph().opset() >= kAddBroadcastsSince && node.optional_input(0) != nullptr &&
        node.optional_input(1) != nullptr && node.input(1).dtype() == DType::float32 && node.outputs().size() == 1 &&
        node.optional_output(0) != nullptr && activation_of(node) != nullptr)
      found.push_back(&node);
  });
  for (Node* node : found) expand(*node, *activation_of(*node));
}

}  // namespace onnxsmith
