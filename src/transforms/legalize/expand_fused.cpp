#include "transforms/legalize/expand_fused.h"

#include <algorithm>

#include "rewrite/apply_rules.h"
#include "rewrite/emit.h"
#include "transforms/legalize/legal_rules.h"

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

}  // namespace

Outcome expand_fused_convolution(const Node& node, Rewriter& rw) {
  constexpr std::int64_t kAddBroadcastsSince = 7;
  const bool is_fused = node.qualified_type() == "com.microsoft.FusedConv" && node.function == nullptr &&
                        rw.opset() >= kAddBroadcastsSince && node.optional_input(0) != nullptr &&
                        node.optional_input(1) != nullptr && node.input(1).dtype() == DType::float32 &&
                        node.outputs().size() == 1;
  const Activation* activation = is_fused ? activation_of(node) : nullptr;
  if (activation == nullptr) return Outcome::no_match;

  std::vector<Attribute> attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& each) { return each.name.starts_with("activation"); });
  const Value* result =
      &rw.emit(Op::Conv, {&node.input(0), &node.input(1), node.optional_input(2)}, std::move(attributes));
  if (const Value* residual = node.optional_input(3)) result = &rw.emit(Op::Add, {result, residual});

  if (activation->op == Op::Clip && !is_float(result->dtype())) return Outcome::no_match;
  std::vector<Attribute> settings;
  settings.reserve(activation->parameters.size());
  for (size_t i = 0; i < activation->parameters.size(); ++i)
    settings.emplace_back(activation->parameters[i], node.attribute("activation_params")->floats[i]);
  if (activation->op == Op::Clip)
    return rw.replace(node, emit_clip(rw, *result, {settings[0].floats[0], settings[1].floats[0]}));
  return rw.replace(node, rw.emit(activation->op, {result}, settings));
}

std::vector<Rule> fused_convolution_rules() {
  const auto where_lacking = [](const Node& node, Rewriter& rw) {
    return rw.violates(node, about::kOperator) ? expand_fused_convolution(node, rw) : Outcome::no_match;
  };
  return {{kExpandFusedConv, {Op::Other}, where_lacking}};
}

void expand_fused_convolutions(Context& context) {
  static const Rule rule{kExpandFusedConv, {Op::Other}, expand_fused_convolution};
  apply_rules(context, {&rule, 1});
}

}  // namespace onnxsmith
