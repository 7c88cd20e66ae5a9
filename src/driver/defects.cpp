#include "driver/defects.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "ops/resolve.h"
#include "ops/schema.h"
#include "transforms/repair/declarations.h"
#include "transforms/repair/repair_forms.h"
#include "transforms/repair/repair_reshape.h"
#include "transforms/repair/repair_structure.h"
#include "transforms/repair/repair_types.h"

namespace onnxsmith {
namespace {

struct Defect {
  const RuleInfo* repair;
  Severity severity;
  std::string_view code;
  std::string_view message;
};

constexpr std::array kDefects{
    Defect{&kCollapseRepeats, Severity::error, "repeated-definition", "a value is defined twice"},
    Defect{&kRenameShadowingValues, Severity::error, "shadowing-value", "a subgraph reuses the name of an outer value"},
    Defect{&kNormalizeDefaultDomain, Severity::warning, "aliased-domain",
           "the default domain is written \"ai.onnx\", which not every tool knows"},
    Defect{&kListInitializers, Severity::error, "unlisted-initializer",
           "an initializer is not among the inputs, as IR version 3 requires"},
    Defect{&kAddOpsetImports, Severity::error, "missing-opset-import", "a domain is used and not imported"},
    Defect{&kSortNodes, Severity::error, "unsorted-node", "a node comes after one that reads it"},
    Defect{&kNameNodes, Severity::note, "unnamed-node", "a node has no name"},
    Defect{&kRenameRepeatedNodes, Severity::error, "repeated-node-name", "a node has the name of another"},
    Defect{&kBindSubgraphOutputs, Severity::error, "unbound-output",
           "a subgraph or a function returns a value that it does not make"},
    Defect{&kRestoreFloat32, Severity::error, "narrowed-input", "an input that must be float32 has 16 bits"},
    Defect{&kCastMixedFloats, Severity::error, "mixed-floats", "two float types meet without a Cast"},
    Defect{&kFixReshapeTarget, Severity::error, "negative-reshape-target",
           "the target of a Reshape has an entry below -1"},
    Defect{&kFixOpsetImports, Severity::error, "unknown-opset-import",
           "a domain is imported at a version that does not exist"},
    Defect{&kMatchOpsetForm, Severity::error, "other-opset-form",
           "a node has the form of another opset than the model's"},
    Defect{&kCastMixedTypes, Severity::error, "mixed-types", "an operand has another type than its operator needs"},
    Defect{&kRefreshValueInfo, Severity::warning, "stale-value-info",
           "value_info contradicts the graph, or names no value"},
    Defect{&kCorrectOutputTypes, Severity::warning, "wrong-output-type",
           "a declared type or shape contradicts the graph"},
};

}  // namespace

Finding beyond_repair(const std::string& problem) {
  return {Severity::error, "beyond-repair", "", std::string(split(problem, '\n').front())};
}

std::optional<std::string> first_invalid_node(const Model& model) {
  std::optional<std::string> found;
  for_each_node(model, [&](const Node& node) {
    if (const auto problem = found ? std::nullopt : standard_violation(node))
      found = fmt::format("the {} cannot run: {}", node.describe(), *problem);
  });
  return found;
}

std::vector<Finding> defects_of(const Context& repaired) {
  std::vector<Finding> findings;
  for (const Journal::Step& step : repaired.journal.steps()) {
    const auto* defect = std::ranges::find(kDefects, step.rule, &Defect::repair);
    if (defect == kDefects.end()) continue;
    findings.push_back(
        {defect->severity, std::string(defect->code), step.subject, std::string(defect->message), "optimize"});
  }
  for (const auto& [node, problem] : repaired.inferrer.contradictions()) {
    // In a subgraph it may be a branch that is never taken.
    if (!node->is_erased())
      findings.push_back({node->graph().is_main() ? Severity::error : Severity::warning, "invalid-node", node->name,
                          printable(node->op_type) + " cannot run: " + problem});
  }
  for_each_node(repaired.model, [&](const Node& node) {
    if (!node.domain.empty() || node.function != nullptr ||
        find_schema("", node.op_type, node.graph().opset()) != nullptr)
      return;
    // The runtime has some of these, and TensorRT takes any name for that of a plugin.
    findings.push_back({Severity::warning, "unknown-operator", node.name,
                        printable(node.op_type) + " is no standard operator at this opset"});
  });
  return findings;
}

}  // namespace onnxsmith
