#include "ops/resolve.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/fail.h"
#include "ir/sort.h"
#include "ops/purity.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

// Before it, operators broadcast by attribute and have other legacy forms that no rewrite knows.
constexpr std::int64_t kOldestUnderstoodOpset = 7;

std::optional<std::string> arity_problem(Values values, const Schema& schema, bool are_inputs) {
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

std::optional<std::string> form_problem(const Node& node, const Schema& schema) {
  if (auto problem = arity_problem(node.inputs(), schema, true)) return problem;
  if (auto problem = arity_problem(node.outputs(), schema, false)) return problem;
  return attribute_problem(node, schema);
}

const Attribute* unknown_attribute(const Node& node, const Schema& schema) {
  const auto found =
      std::ranges::find_if(node.attributes, [&](const Attribute& each) { return !schema.attribute(each.name); });
  return found != node.attributes.end() ? &*found : nullptr;
}

// What the schemas cannot say: that one of two optional operands is needed, and how a mode is spelled.
bool breaks_unstated_rule(const Node& node, Op op, std::int64_t opset) {
  if (op == Op::GridSample) {
    const std::string_view mode = node.text("mode", "");
    return opset >= 20 ? mode == "bilinear" || mode == "bicubic" : mode == "linear" || mode == "cubic";
  }
  if (op == Op::Resize) return opset >= 11 && node.inputs().size() == 2;
  return op == Op::Split && opset >= 18 && node.optional_input(1) == nullptr &&
         node.attribute("num_outputs") == nullptr;
}

}  // namespace

std::optional<std::string> resolve_operator(Node& node) {
  return resolve_operator(node, node.graph().opset(node.domain));
}

std::optional<std::string> resolve_operator(Node& node, std::int64_t opset) {
  const Op op = node.domain.empty() ? op_from_name(node.op_type) : Op::Other;
  const Schema* schema = op != Op::Other ? find_schema(op, opset) : find_schema(node.domain, node.op_type, opset);
  const bool is_bound = std::ranges::all_of(node.attributes, &std::string::empty, &Attribute::reference);
  node.op = Op::Other;
  node.schema = nullptr;
  if (schema == nullptr) {
    const bool is_runtimes =
        is_bound && (node.domain == kRuntimeDomain || (node.domain.empty() && opset <= newest_opset("")));
    schema = is_runtimes ? find_runtime_schema(node.qualified_type()) : nullptr;
    // A node that does not fit may be meant for another release of the runtime, and is merely unknown.
    if (schema == nullptr || form_problem(node, *schema)) return std::nullopt;
  } else if (auto problem = form_problem(node, *schema)) {
    return problem;
  }
  if (omits_required(node, *schema) || unknown_attribute(node, *schema) != nullptr) return std::nullopt;
  node.schema = schema;
  const bool is_understood = (opset >= kOldestUnderstoodOpset || op == Op::Constant || op == Op::Identity) &&
                             schema->source != nullptr && schema->since_version <= kNewestReviewedOpset;
  if (is_bound && is_understood && !node.is_sharded) node.op = op;
  return std::nullopt;
}

std::optional<std::int64_t> opset_of_form(const Node& node) {
  if (!node.domain.empty() || node.function != nullptr) return std::nullopt;
  const Op op = node.op != Op::Other ? node.op : op_from_name(node.op_type);
  const std::int64_t declared = node.graph().opset();
  const auto fits = [&](std::int64_t opset) {
    const Schema* schema = find_schema(op, opset);
    return schema != nullptr && !form_problem(node, *schema) && unknown_attribute(node, *schema) == nullptr &&
           !breaks_unstated_rule(node, op, opset);
  };
  if (node.op != Op::Other && !breaks_unstated_rule(node, op, declared)) return std::nullopt;
  if (op == Op::Other || declared < kOldestUnderstoodOpset || declared > newest_opset("") || fits(declared))
    return std::nullopt;
  // An attribute that is merely missing does not show that the node is as old as the opsets that had a default for it.
  const Schema* present = find_schema(op, declared);
  const std::int64_t oldest =
      present != nullptr && unknown_attribute(node, *present) == nullptr ? kOldestUnderstoodOpset : 1;
  for (std::int64_t opset = declared - 1; opset >= oldest; --opset) {
    if (fits(opset)) return opset;
  }
  // An operator that the opset lacks altogether may be meant for a runtime that has it early.
  for (std::int64_t opset = declared + 1; present != nullptr && opset <= newest_opset(""); ++opset) {
    if (fits(opset)) return opset;
  }
  return std::nullopt;
}

std::optional<std::string> standard_violation(const Node& node) {
  if (node.schema != nullptr) return type_violation(node);
  const Schema* schema =
      node.function == nullptr ? find_schema(node.domain, node.op_type, node.graph().opset(node.domain)) : nullptr;
  if (schema == nullptr) return std::nullopt;
  // The checker lets such names pass.
  const auto is_refused = [&](const Attribute& each) {
    return !schema->attribute(each.name) && !each.name.starts_with("__");
  };
  const auto found = std::ranges::find_if(node.attributes, is_refused);
  if (found != node.attributes.end()) return "it has no attribute " + quote(found->name) + " at this opset";
  return form_problem(node, *schema);
}

void refuse_invalid_node(const Node& node, const std::string& problem) {
  fail_input(
      "the {} is invalid at opset {}: {}\nIf the opset number was edited by hand, restore it. Otherwise export the "
      "model again.",
      node.describe(), node.graph().opset(node.domain), problem);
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
    } else if (const auto problem = resolve_operator(node); problem && !opset_of_form(node)) {
      refuse_invalid_node(node, *problem);
    }
  });
  const std::vector<Function*> order = callers_first(model);
  std::for_each(order.rbegin(), order.rend(),
                [](Function* function) { function->purity = purity_of(*function->body); });
}

std::optional<std::string> type_violation(const Node& node) {
  return node.schema != nullptr ? type_violation(node, *node.schema) : std::nullopt;
}

std::optional<std::string> type_violation(const Node& node, const Schema& schema) {
  std::array<DType, 8> of_group{};
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const DType dtype = node.inputs()[slot] != nullptr ? node.input(slot).dtype() : DType::undefined;
    if (dtype == DType::undefined || schema.input(slot) == nullptr) continue;
    const Parameter& parameter = *schema.input(slot);
    if (!parameter.accepts(dtype)) return fmt::format("its input {} cannot be {}", slot, name_of(dtype));
    if (parameter.group < 0 || parameter.group >= std::ssize(of_group)) continue;
    const DType earlier = std::exchange(of_group[parameter.group], dtype);
    if (earlier != DType::undefined && earlier != dtype)
      return fmt::format("it mixes {} and {}", name_of(earlier), name_of(dtype));
  }
  return std::nullopt;
}

}  // namespace onnxsmith
