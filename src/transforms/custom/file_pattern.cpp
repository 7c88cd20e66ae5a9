#include "transforms/custom/file_pattern.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "ops/constant.h"
#include "ops/schema.h"
#include "rewrite/match.h"
#include "tensor/identity.h"

namespace onnxsmith {
namespace {

// What is given, or else the default. Null if there is neither.
const Attribute* effective(const Node& node, const std::string& name) {
  if (const Attribute* given = node.attribute(name)) return given;
  const Schema::AttributeSpec* spec = node.schema != nullptr ? node.schema->attribute(name) : nullptr;
  return spec != nullptr && spec->fallback ? &*spec->fallback : nullptr;
}

// Numbers count, and not their type. One number also stands for a tensor of one element, of any rank.
bool holds_numbers(const Tensor& found, const Tensor& wanted) {
  if (!is_arithmetic(found.dtype()) || !is_arithmetic(wanted.dtype())) return identical(found, wanted);
  if (found.shape() != wanted.shape() && !(wanted.rank() == 0 && found.count() == 1)) return false;
  if (!is_float(found.dtype()))
    return is_float(wanted.dtype()) ? found.doubles() == wanted.doubles() : found.ints() == wanted.ints();
  return std::ranges::equal(found.doubles(), wanted.doubles(), [&](double a, double b) {
    return a == b || is_near(a, b, is_half(found.dtype()) ? found.dtype() : DType::float32);
  });
}

bool attributes_match(const Node& wanted, const Node& node, Match& match) {
  for (const Attribute& attribute : wanted.attributes) {
    const Attribute* found = effective(node, attribute.name);
    bool fits = false;
    if (attribute.reference.empty()) {
      fits = found != nullptr && same_value(*found, attribute);
    } else {
      fits = match.bind_variable(attribute.reference, found != nullptr ? std::optional(*found) : std::nullopt);
    }
    if (!fits)
      return match.miss(fmt::format("the {} has another {}", printable(node.op_type), printable(attribute.name)));
  }
  for (const Attribute& attribute : node.attributes) {
    if (wanted.attribute(attribute.name) != nullptr || (node.schema != nullptr && node.schema->is_default(attribute)))
      continue;
    return match.miss(fmt::format("the {} has the attribute {}, which the pattern does not name",
                                  printable(node.op_type), quote(attribute.name)));
  }
  return true;
}

bool constant_matches(const Node& wanted, const Value& value, Match& match) {
  const Tensor* tensor = value.constant();
  if (tensor == nullptr) return match.miss(quote(wanted.output().name()) + " is not constant");
  match.note_constant();
  const std::string& variable = wanted.attributes.front().reference;
  const bool fits = variable.empty() ? holds_numbers(*tensor, value_of_constant(wanted)->tensor)
                                     : match.bind_variable(variable, Attribute("", *tensor));
  return fits || match.miss(quote(wanted.output().name()) + " holds other numbers");
}

// Omitted inputs at the end do not count.
size_t given_inputs(const Node& node) {
  size_t count = node.inputs().size();
  while (count > 0 && node.optional_input(count - 1) == nullptr) --count;
  return count;
}

bool has_declared_type(const Value& value, const Type& type) {
  const auto fits = [](const Dim& asked, const Dim& dim) { return !asked.constant() || asked == dim; };
  if (value.dtype() != type.dtype) return false;
  return !type.shape || (value.shape() != nullptr && std::ranges::equal(*type.shape, *value.shape(), fits));
}

// What the value is instead, if it does not meet the condition.
std::optional<std::string> failure_of(const Node& condition, const Value& value) {
  if (condition.op_type == "Constant")
    return value.constant() == nullptr ? std::optional<std::string>("not constant") : std::nullopt;
  const Attribute& allowed = *condition.attribute("is");
  const bool holds = condition.op_type == "Rank" ? std::ranges::count(allowed.ints, value.rank().value_or(-1)) > 0
                                                 : std::ranges::count(allowed.strings, name_of(value.dtype())) > 0;
  return holds ? std::nullopt : std::optional(printable(to_string(value.type)));
}

}  // namespace

const Node* root_of(const Graph& pattern) {
  return pattern.outputs().empty() ? nullptr : pattern.outputs().front()->producer();
}

bool is_condition(const Node& node) { return node.domain == "require"; }

void check_condition(const Node& node) {
  const Attribute* allowed = node.attribute("is");
  const auto is_type = [](const std::string& name) { return dtype_from_name(name) != DType::undefined; };
  bool is_known = node.op_type == "Constant" && node.attributes.empty();
  if (allowed != nullptr && node.op_type == "Rank") is_known = !allowed->ints.empty();
  if (allowed != nullptr && node.op_type == "Type")
    is_known = !allowed->strings.empty() && std::ranges::all_of(allowed->strings, is_type);
  if (is_known && node.inputs().size() == 1 && node.optional_input(0) != nullptr && node.outputs().empty()) return;
  fail_input(
      "its condition require.{} is unknown or malformed\nWrite = require.Constant(x), = require.Rank<is = 4>(x) or = "
      "require.Type<is = \"float\">(x).",
      printable(node.op_type));
}

FilePattern::FilePattern(const Graph& graph) : graph_(graph) {
  for_each_value(graph, [&](const Value& wanted) {
    captures_.try_emplace(&wanted, Capture::new_key(), pattern_of(wanted), wanted.name());
  });
  for (const Node& wanted : graph.nodes()) {
    std::vector<Pattern>& operands = operands_[&wanted];
    operands.resize(given_inputs(wanted));
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (const Value* input = wanted.optional_input(slot)) operands[slot] = captures_.at(input);
    }
  }
}

Pattern FilePattern::pattern_of(const Value& wanted) const {
  const Node* maker = wanted.producer();
  if (maker == nullptr) return any_value();
  if (maker->op == Op::Constant)
    return Pattern([maker](const Value& value, Match& match, Pattern::Rest rest) {
      return constant_matches(*maker, value, match) && rest();
    });
  const auto slot = static_cast<size_t>(std::ranges::find(maker->outputs(), &wanted) - maker->outputs().begin());
  return Pattern([this, &wanted, maker, slot](const Value& value, Match& match, Pattern::Rest rest) {
    const Node* node = value.producer();
    if (node != nullptr && node->qualified_type() == maker->qualified_type() && node->optional_output(slot) == &value)
      return node_matches(*maker, *node, match, rest);
    return match.miss(fmt::format("{} comes from {}, not from {}", quote(wanted.name()),
                                  node != nullptr ? printable(node->qualified_type()) : "no node",
                                  printable(maker->qualified_type())));
  });
}

bool FilePattern::node_matches(const Node& wanted, const Node& node, Match& match, Pattern::Rest rest) const {
  if (given_inputs(wanted) != given_inputs(node))
    return match.miss(fmt::format("the {} has {}", printable(node.op_type), counted(given_inputs(node), "input")));
  if (!node.subgraphs().empty()) return match.miss("it has a subgraph");
  if (!attributes_match(wanted, node, match)) return false;
  match.take(node);
  for (size_t slot = 0; slot < std::max(wanted.outputs().size(), node.outputs().size()); ++slot) {
    const Value* asked = wanted.optional_output(slot);
    const Value* output = node.optional_output(slot);
    const bool is_lacking = asked != nullptr && output == nullptr;
    const bool is_extra = asked == nullptr && output != nullptr && !output->uses().empty();
    if (is_lacking || is_extra) return match.miss(fmt::format("the {} has other outputs", printable(node.op_type)));
    if (asked != nullptr && found_for(*asked, match) == nullptr) match.bind(captures_.at(asked).key(), *output);
  }
  return operands_match(node, operands_.at(&wanted), match, rest);
}

bool FilePattern::meets_conditions(Match& match) const {
  std::string unmet;
  for_each_value(graph_, [&](const Value& wanted) {
    const Value* value = found_for(wanted, match);
    if (value != nullptr && wanted.declared && wanted.declared->type.is_tensor() &&
        !has_declared_type(*value, wanted.declared->type))
      unmet = quote(wanted.name()) + " is " + printable(to_string(value->type));
  });
  for (const Node& condition : graph_.nodes()) {
    if (!is_condition(condition)) continue;
    if (const std::optional<std::string> failure = failure_of(condition, *found_for(condition.input(0), match)))
      unmet = quote(condition.input(0).name()) + " is " + *failure;
  }
  return unmet.empty() || match.miss(unmet);
}

// Otherwise the pattern's nodes would stay, beside their replacement.
bool FilePattern::is_self_contained(Match& match) const {
  const auto is_matched = [&](const Use& use) { return match.holds(*use.node); };
  for (const Node& wanted : graph_.nodes()) {
    if (&wanted == root_of(graph_) || wanted.op == Op::Constant) continue;
    for (const Value* output : wanted.outputs()) {
      if (output != nullptr && !std::ranges::all_of(found_for(*output, match)->uses(), is_matched))
        return match.miss(quote(output->name()) + " is also read outside the pattern");
    }
  }
  return true;
}

FileMatch FilePattern::match(const Node& root) const {
  Match match;
  const auto holds_as_a_whole = [&] { return meets_conditions(match) && is_self_contained(match); };
  if (!node_matches(*root_of(graph_), root, match, holds_as_a_whole)) return {match.nearest_miss()};
  FileMatch found;
  for (const Value* input : graph_.inputs()) found.inputs.push_back(found_for(*input, match));
  for (const Value* output : graph_.outputs()) found.outputs.push_back(found_for(*output, match));
  for (const auto& [name, attribute] : match.variables()) {
    if (attribute) found.variables.emplace_back(*attribute).name = name;
  }
  return found;
}

}  // namespace onnxsmith
