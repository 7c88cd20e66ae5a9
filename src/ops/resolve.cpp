#include "ops/resolve.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/fail.h"
#include "ir/sort.h"
#include "ops/purity.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

// Before it, operators broadcast by attribute and have other legacy forms that no rewrite knows.
constexpr std::int64_t kOldestUnderstoodOpset = 7;

std::optional<std::string> arity_problem(const std::vector<Value*>& values, const Schema& schema, bool are_inputs) {
  const std::string_view noun = are_inputs ? "input" : "output";
  const size_t least = are_inputs ? schema.min_inputs : schema.min_outputs;
  if (values.size() < least) return fmt::format("it has {} and needs {}", counted(values.size(), noun), least);
  for (size_t slot = 0; slot < values.size(); ++slot) {
    const Parameter* parameter = are_inputs ? schema.input(slot) : schema.output(slot);
    if (parameter == nullptr) return fmt::format("it has {} and takes at most {}", counted(values.size(), noun), slot);
  }
  return std::nullopt;
}

// ONNX Runtime accepts some of these, such as an unnamed `roi` in Resize-11, so they are no error.
bool omits_required(const Node& node, const Schema& schema) {
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (node.inputs()[slot] == nullptr && !schema.input(slot)->is_optional) return true;
  }
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    if (node.outputs()[slot] == nullptr && !schema.output(slot)->is_optional) return true;
  }
  return false;
}

std::optional<std::string> attribute_problem(const Node& node, const Schema& schema) {
  for (const Schema::AttributeSpec& spec : schema.attributes) {
    if (spec.is_required && node.attribute(spec.name) == nullptr) return "it lacks the attribute " + quote(spec.name);
  }
  for (const Attribute& attribute : node.attributes) {
    const Schema::AttributeSpec* spec = schema.attribute(attribute.name);
    if (spec == nullptr) continue;
    if (spec->kind != attribute.kind) return "its attribute " + quote(attribute.name) + " has the wrong type";
    if (node.attribute(attribute.name) != &attribute) return "it has the attribute " + quote(attribute.name) + " twice";
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> resolve_operator(Node& node) {
  const std::int64_t opset = node.graph().opset(node.domain);
  const Op op = node.domain.empty() ? op_from_name(node.op_type) : Op::Other;
  const Schema* schema = op != Op::Other ? find_schema(op, opset) : find_schema(node.domain, node.op_type, opset);
  node.op = Op::Other;
  node.schema = nullptr;
  if (schema == nullptr) return std::nullopt;

  if (auto problem = arity_problem(node.inputs(), *schema, true)) return problem;
  if (auto problem = arity_problem(node.outputs(), *schema, false)) return problem;
  if (auto problem = attribute_problem(node, *schema)) return problem;
  const auto is_unknown = [&](const Attribute& attribute) { return schema->attribute(attribute.name) == nullptr; };
  if (omits_required(node, *schema) || std::ranges::any_of(node.attributes, is_unknown)) return std::nullopt;

  node.schema = schema;
  const bool is_bound = std::ranges::all_of(node.attributes, &std::string::empty, &Attribute::reference);
  if (is_bound && (opset >= kOldestUnderstoodOpset || op == Op::Constant || op == Op::Identity)) node.op = op;
  return std::nullopt;
}

void resolve_operators(Model& model) {
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Function*> functions;
  for (Function& function : model.functions) {
    if (!functions.try_emplace({function.domain, function.name, function.overload}, &function).second) {
      fail_input("the function {} is defined twice\nRemove one definition, or export the model again.",
                 quote(function.name));
    }
  }
  for_each_node(model, [&](Node& node) {
    if (const auto found = functions.find({node.domain, node.op_type, node.overload}); found != functions.end()) {
      node.function = found->second;
    } else if (const auto problem = resolve_operator(node)) {
      fail_input(
          "the {} is invalid at opset {}: {}\nIf the opset number was edited by hand, restore it. Otherwise export the "
          "model again.",
          node.describe(), node.graph().opset(node.domain), *problem);
    }
  });
  const std::vector<Function*> order = callers_first(model);
  std::for_each(order.rbegin(), order.rend(),
                [](Function* function) { function->purity = purity_of(*function->body); });
}

std::optional<std::string> type_violation(const Node& node) {
  if (node.schema == nullptr) return std::nullopt;
  std::array<DType, 8> of_group{};
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const DType dtype = node.inputs()[slot] != nullptr ? node.input(slot).dtype() : DType::undefined;
    if (dtype == DType::undefined) continue;
    const Parameter& parameter = *node.schema->input(slot);
    if (!parameter.accepts(dtype)) return fmt::format("its input {} cannot be {}", slot, name_of(dtype));
    if (parameter.group < 0 || parameter.group >= std::ssize(of_group)) continue;
    const DType earlier = std::exchange(of_group[parameter.group], dtype);
    if (earlier != DType::undefined && earlier != dtype)
      return fmt::format("it mixes {} and {}", name_of(earlier), name_of(dtype));
  }
  return std::nullopt;
}

}  // namespace onnxsmith
