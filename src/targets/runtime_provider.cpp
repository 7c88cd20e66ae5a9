#include "targets/runtime_provider.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "ops/definition.h"
#include "ops/runtime_schema.h"
#include "targets/codes.h"
#include "targets/cpu_kernel_limits.h"
#include "targets/operand_facts.h"
#include "transforms/opset/definition.h"

namespace onnxsmith {
namespace {

// Constants become initializers, and the calls of local functions are inlined.
bool needs_no_kernel(const Node& node) { return node.op == Op::Constant || node.function != nullptr; }

// The runtime folds what is constant when it loads, and keeps arithmetic on sizes on the CPU by choice.
bool belongs_on_host(const Node& node) {
  const auto is_fixed = [](const Value* input) { return input == nullptr || input->stored || input->contents; };
  const auto holds_sizes = [](const Value* output) { return output == nullptr || output->contents; };
  const auto is_small = [](const Value* output) {
    return output == nullptr ||
           (output->shape() != nullptr &&
            product(*output->shape()).constant().value_or(INT64_MAX) <= std::int64_t{Contents::kMostItems});
  };
  if (node.op == Op::Other || !node.subgraphs().empty()) return false;
  return std::ranges::all_of(node.outputs(), holds_sizes) ||
         std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return input == nullptr || input->constant() != nullptr; }) ||
         (std::ranges::all_of(node.inputs(), is_fixed) && std::ranges::all_of(node.outputs(), is_small));
}

Violation missing_kernel(const Node& node, const KernelTable& table, std::string_view finding, Severity severity,
                         std::string_view consequence) {
  const bool has_operator = table.has_operator(node);
  const std::string gap = has_operator             ? "for " + types_of(node)
                          : node.schema != nullptr ? fmt::format("at opset {}", node.graph().opset(node.domain))
                                                   : "";
  return {finding, severity, has_operator ? about::kType : about::kOperator,
          fmt::format("{} has no kernel{}{}, so {}", printable(node.qualified_type()), gap.empty() ? "" : " ", gap,
                      consequence)};
}

// Where no provider has a kernel, the runtime puts the operator's definition in its place.
std::optional<Violation> as_expanded(const Node& node, const KernelTable& table, const Constraints& constraints) {
  if (!has_definition(node)) return std::nullopt;
  Violation result = missing_kernel(node, table, code::kExpandedByRuntime, Severity::note, "the runtime spells it out");
  result.is_refusal = false;
  const std::unique_ptr<Model> definition = definition_of(node, false);
  if (!definition) return result;
  for (const Node& part : definition->graph().nodes()) {
    for (const Violation& violation : constraints.violations(part)) {
      if (!violation.is_refusal || violation.severity <= result.severity) continue;
      result = {violation.code, violation.severity, result.about,
                fmt::format("{} is spelled out, and there {}", node.op_type, violation.message)};
    }
  }
  return result;
}

}  // namespace

bool Cpu::can_run(const Node& node) const {
  return table_.has_kernel(node) || table_.has_kernel(node, DType::float16, DType::float32);
}

std::vector<Violation> Cpu::violations(const Node& node) const {
  if (needs_no_kernel(node)) return {};
  if (std::optional<Violation> limit = cpu_kernel_limit(node)) return {std::move(*limit)};
  if (table_.has_kernel(node)) return {};
  if (std::optional<Violation> expanded = as_expanded(node, table_, *this)) return {std::move(*expanded)};
  if (!can_run(node))
    return {missing_kernel(node, table_,
                           table_.has_operator(node) ? code::kUnsupportedType : code::kUnsupportedOperator,
                           Severity::error, "the model does not load")};
  Violation widened =
      missing_kernel(node, table_, code::kRunsInFp32, Severity::note, "it runs in float32, between Casts");
  widened.is_refusal = false;
  return {widened};
}

std::int64_t Cpu::newest_loadable_opset() const { return newest_runtime_opset(); }

void Cpu::examine_model(Model& model, const FileFacts& /*file*/, std::vector<Finding>& findings) const {
  const std::int64_t opset = model.graph().opset();
  const std::int64_t newest = newest_runtime_opset();
  const std::int64_t newest_ir = newest_runtime_ir_version();
  if (opset <= newest && model.ir_version <= newest_ir) return;
  findings.push_back({Severity::error, std::string(code::kUnsupportedVersion), "",
                      fmt::format("the model has opset {} and IR version {}, and the runtime loads up to {} and {}",
                                  opset, model.ir_version, newest, newest_ir),
                      opset > newest ? fmt::format("optimize --opset {}", newest)
                                     : fmt::format("optimize --ir-version {}", newest_ir)});
}

std::vector<Violation> AlsoOnCpu::violations(const Node& node) const {
  std::vector<Violation> found = target_.violations(node);
  std::ranges::copy_if(cpu_.violations(node), std::back_inserter(found), &Violation::is_refusal);
  return found;
}

bool AlsoOnCpu::has_kernel(const Node& node, DType from, DType to) const {
  return target_.has_kernel(node, from, to) && cpu_.can_run(node, from, to);
}

std::vector<Violation> GpuProvider::violations(const Node& node) const {
  if (needs_no_kernel(node)) return {};
  const bool has_fallback = cpu_.can_run(node);
  if (has_fallback && belongs_on_host(node)) return {};
  if (table_.has_kernel(node)) {
    std::vector<Violation> found;
    examine_kernel(node, found);
    return found;
  }
  if (has_fallback) return {missing_kernel(node, table_, code::kRunsOnCpu, Severity::warning, "it runs on the CPU")};
  if (std::optional<Violation> expanded = as_expanded(node, table_, *this)) return {std::move(*expanded)};
  const bool is_known = node.schema != nullptr || node.domain == kRuntimeDomain;
  return {missing_kernel(
      node, table_, table_.has_operator(node) ? code::kUnsupportedType : code::kUnsupportedOperator,
      is_known ? Severity::warning : Severity::error,
      is_known ? "it needs a newer runtime, as the CPU has none either" : "it needs a library of custom operators")};
}

void DirectMl::examine_kernel(const Node& node, std::vector<Violation>& violations) const {
  examine_ranks(node, violations);
}

}  // namespace onnxsmith
