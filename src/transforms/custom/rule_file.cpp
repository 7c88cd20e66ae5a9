#include "transforms/custom/rule_file.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "format/read.h"
#include "format/text_parser.h"
#include "ir/sort.h"
#include "ops/constant.h"
#include "ops/schema.h"
#include "platform/mapped_file.h"
#include "rewrite/rewriter.h"
#include "transforms/custom/file_pattern.h"

namespace onnxsmith {
namespace {

constexpr std::string_view kPattern = "pattern";
constexpr std::string_view kReplacement = "replacement";

std::set<std::string> variables_of(const Function& function) {
  std::set<std::string> names;
  for_each_node(*function.body, [&](const Node& node) {
    for (const Attribute& attribute : node.attributes) names.insert(attribute.reference);
  });
  names.insert("");
  return names;
}

void check_pattern(const Function& pattern) {
  const Node* root = root_of(*pattern.body);
  if (root == nullptr ||
      std::ranges::any_of(pattern.body->outputs(), [&](const Value* output) { return output->producer() != root; }))
    fail_input("its pattern's outputs do not all come from one node\nMake them so.");
  std::set<const Value*> reached;
  for (std::vector<const Node*> pending{root}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Value* input : node->inputs()) {
      if (input != nullptr && reached.insert(input).second && input->producer() != nullptr)
        pending.push_back(input->producer());
    }
  }
  const auto is_reached = [&](const Value* value) { return reached.contains(value); };
  for (const Node& node : pattern.body->nodes()) {
    if (!node.subgraphs().empty()) fail_input("its pattern has a subgraph\nPatterns cannot match those.");
    if (is_condition(node)) {
      check_condition(node);
      if (!is_reached(&node.input(0)) && node.input(0).producer() != root)
        fail_input("its condition is on a value that the pattern does not use\nRemove it.");
    } else if (&node != root && std::ranges::none_of(node.outputs(), is_reached)) {
      fail_input("its pattern has a {} node that leads to no output\nRemove it.", printable(node.op_type));
    }
  }
  if (!std::ranges::all_of(pattern.body->inputs(), is_reached))
    fail_input("its pattern does not use all its inputs\nRemove the others, from both functions.");
}

void check_pair(const Function& pattern, const Function& replacement) {
  check_pattern(pattern);
  if (pattern.body->inputs().size() != replacement.body->inputs().size() ||
      pattern.body->outputs().size() != replacement.body->outputs().size()) {
    fail_input(
        "its pattern and its replacement differ in their inputs or outputs\nGive both the same ones, in the same "
        "order.");
  }
  std::set<std::string> bound = variables_of(pattern);
  for (const Attribute& fallback : replacement.attribute_defaults) bound.insert(fallback.name);
  for (const std::string& name : variables_of(replacement)) {
    if (!bound.contains(name))
      fail_input("its replacement uses @{}, which the pattern does not bind\nUse it there too.", printable(name));
  }
  for (const Function* function : {&pattern, &replacement}) {
    for_each_node(*function->body, [&](const Node& node) {
      if (function == &replacement && is_condition(node))
        fail_input("its replacement has a condition\nMove it to the pattern.");
      if (!node.domain.empty() || op_from_name(node.op_type) != Op::Other || function == &pattern) return;
      fail_input(
          "its replacement has {}, which is no standard operator\nCorrect it, or give it a domain, as in acme.{}.",
          quote(node.op_type), printable(node.op_type));
    });
  }
}

std::string gap_in_opset(const Graph& body, std::int64_t opset) {
  for (const Node& node : body.nodes()) {
    const Schema* schema = node.domain.empty() ? find_schema("", node.op_type, opset) : nullptr;
    if (node.domain.empty() && schema == nullptr) return fmt::format("opset {} has no {}", opset, node.op_type);
    if (schema != nullptr && (node.inputs().size() < schema->min_inputs ||
                              (!node.inputs().empty() && schema->input(node.inputs().size() - 1) == nullptr))) {
      return fmt::format("at opset {}, {} does not take {}", opset, node.op_type,
                         counted(node.inputs().size(), "input"));
    }
    for (const Attribute& attribute : node.attributes) {
      const Schema::AttributeSpec* spec = schema != nullptr ? schema->attribute(attribute.name) : nullptr;
      if (spec != nullptr && spec->kind != attribute.kind)
        return fmt::format("the attribute {} of {} has the wrong type; a float needs its point", quote(attribute.name),
                           node.op_type);
      if (schema != nullptr && spec == nullptr)
        return fmt::format("at opset {}, {} has no attribute {}", opset, node.op_type, quote(attribute.name));
    }
  }
  return {};
}

Outcome apply(const FilePattern& pattern, Function& replacement, const Node& root, Rewriter& rw) {
  FileMatch match = pattern.match(root);
  if (match.obstacle.empty()) match.obstacle = gap_in_opset(*replacement.body, rw.opset());
  if (!match.obstacle.empty()) return rw.decline(match.obstacle);

  Node call(*replacement.body, 0);
  call.function = &replacement;
  call.attributes = std::move(match.variables);

  const Outcome outcome = rw.replace_values(match.outputs, rw.emit_body(*replacement.body, match.inputs, &call));
  if (outcome == Outcome::applied) rw.import_domains_of(*replacement.body);
  return outcome;
}

Function* find_function(Model& model, std::string_view domain, std::string_view name) {
  const auto is_it = [&](const Function& function) { return function.domain == domain && function.name == name; };
  if (std::ranges::count_if(model.functions, is_it) != 1)
    fail_input("it needs exactly one {}\nWrite one function of this name with <domain: \"{}\">.", domain, domain);
  return &*std::ranges::find_if(model.functions, is_it);
}

Rule rule_of(const std::shared_ptr<Model>& model, const Function& pattern) {
  Function* replacement = find_function(*model, kReplacement, pattern.name);
  for (Node& node : pattern.body->nodes()) {
    if (node.qualified_type() != "Constant") continue;
    node.op = Op::Constant;
    const bool is_variable = node.attributes.size() == 1 && node.attributes.front().name == "value" &&
                             !node.attributes.front().reference.empty();
    const bool is_literal =
        node.attributes.size() == 1 && node.attributes.front().reference.empty() && value_of_constant(node);
    if (node.outputs().size() != 1 || !(is_variable || is_literal))
      fail_input("its pattern has a malformed Constant\nGive it one value, or value = @name for any.");
  }
  check_pair(pattern, *replacement);
  const Node& root = *root_of(*pattern.body);
  const Op op = root.domain.empty() ? op_from_name(root.op_type) : Op::Other;
  const bool is_lone = std::ranges::none_of(
      root.inputs(), [](const Value* input) { return input != nullptr && input->producer() != nullptr; });
  const auto compiled = std::make_shared<const FilePattern>(*pattern.body);
  Rule rule{{.name = pattern.name, .summary = "from a rule file", .fidelity = Fidelity::assumed, .is_users = true},
            {op},
            [model, &root, compiled, replacement](const Node& node, Rewriter& rw) {
              if (node.qualified_type() != root.qualified_type()) return Outcome::no_match;
              return apply(*compiled, *replacement, node, rw);
            }};
  rule.removes_operator = is_lone;
  return rule;
}

std::vector<Rule> parse_rules(std::string_view text) {
  const std::shared_ptr<Model> model = decode_model(functions_to_binary(text));
  sort_nodes(*model);
  std::vector<Rule> rules;
  for (const Function& function : model->functions) {
    try {
      if (function.domain != kPattern && function.domain != kReplacement)
        fail_input("a function has neither <domain: \"pattern\"> nor <domain: \"replacement\">\nPut one before it.");
      if (find_function(*model, kPattern, function.name) == &function) rules.push_back(rule_of(model, function));
    } catch (const Error& error) {
      fail_input("the rule {}: {}", quote(function.name), error.what());
    }
  }
  if (rules.empty()) fail_input("it holds no rule\nWrite a pattern and a replacement.");
  return rules;
}

}  // namespace

std::vector<Rule> read_rule_file(const std::filesystem::path& path) try {
  return parse_rules(MappedFile(path).bytes());
} catch (const Error& error) {
  fail_input("the rule file {}: {}", quote(path.string()), error.what());
}

}  // namespace onnxsmith
