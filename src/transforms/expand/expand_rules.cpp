#include "transforms/expand/expand_rules.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "infer/exact_types.h"
#include "ops/runtime_schema.h"
#include "ops/traits.h"
#include "rewrite/apply_rules.h"
#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

constexpr RuleInfo kExpandRetired{
    "expand-retired-operator", "for any target or a later opset, Affine, Crop and their kind become standard operators",
    Fidelity::rounding, Phase::legalize};
constexpr RuleInfo kExpandOperator{
    "expand-operator", "a form that the target or the opset lacks, such as Trilu or a computed axis, is spelled out",
    Fidelity::rounding, Phase::legalize};
constexpr RuleInfo kExpandRuntimeOperator{"expand-runtime-operator",
                                          "an operator of ONNX Runtime's own is spelled out for a target that lacks it",
                                          Fidelity::rounding, Phase::legalize};

const Expansion* expansion_for(const Node& node) {
  static const std::map<std::string_view, Expansion> by_name = [] {
    std::map<std::string_view, Expansion> all;
    for (const auto family : {arithmetic_expansions, axis_expansions, indexing_expansions, einsum_expansions,
                              layer_expansions, pool_expansions, resize_expansions, grid_sample_expansions,
                              fused_expansions, attention_expansions, quantized_expansions, retired_expansions}) {
      for (const Expansion& expansion : family()) {
        for (const std::string_view name : split(expansion.operators, ' ')) all.emplace(name, expansion);
      }
    }
    return all;
  }();
  const auto found = by_name.find(node.qualified_type());
  return found != by_name.end() ? &found->second : nullptr;
}

bool has_known_types(const Node& node) {
  return std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return input == nullptr || input->dtype() != DType::undefined; });
}

// The replacement for each output that is in use. Empty if there is none.
Operands emit_expansion(const Node& node, Rewriter& rw, const Expansion* expansion) {
  Exprs exprs = expansion != nullptr && has_known_types(node) ? expansion->expand(node) : Exprs();
  if (exprs.empty() || exprs.front().is_omitted()) return {};
  if (expansion->fidelity == Fidelity::exact) rw.note_proved_exact();
  exprs.resize(node.outputs().size());
  Operands results(exprs.size());
  for (size_t slot = 0; slot < exprs.size(); ++slot) {
    if (node.outputs()[slot] != nullptr && !node.output(slot).uses().empty()) results[slot] = exprs[slot].emit(rw);
  }
  return results;
}

// The worst of the reasons why the node would not run there, or not rightly.
std::optional<Severity> objection_to(const Node& node, const Rewriter& rw) {
  std::optional<Severity> worst;
  if (rw.constraints() == nullptr) return worst;
  for (const Violation& violation : rw.constraints()->violations(node)) {
    if (violation.is_refusal || violation.severity == Severity::error)
      worst = std::max(worst, std::optional(violation.severity));
  }
  return worst;
}

// In float32, between Casts.
Exprs widened_node(const Node& node) {
  const DType half = data_type_of(node);
  if (!is_half(half) || !node.subgraphs().empty()) return {};
  Exprs operands = input_exprs(node);
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (!operands[slot].is_omitted() && node.input(slot).dtype() == half)
      operands[slot] = cast(operands[slot], DType::float32);
  }
  Exprs results = call_with_outputs(node.op, operands, node.attributes, node.outputs().size());
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (node.outputs()[slot] != nullptr && node.output(slot).dtype() == half) results[slot] = cast(results[slot], half);
  }
  return results;
}

Outcome expand_operator(const Node& node, Rewriter& rw) {
  static const Expansion widening{"", widened_node, Fidelity::rounding};
  const Expansion* expansion = expansion_for(node);
  const bool is_lowering = rw.is_lowering_below(INT64_MAX);
  if ((expansion == nullptr && !is_lowering) || !objection_to(node, rw)) return Outcome::no_match;
  Operands results = emit_expansion(node, rw, expansion);
  if (results.empty() && is_lowering && node.op != Op::Cast && rw.violates(node, about::kType))
    results = emit_expansion(node, rw, &widening);
  if (results.empty()) return Outcome::no_match;
  // What an earlier opset lacks of the result is spelled out in turn.
  if (!is_lowering &&
      std::ranges::any_of(rw.emitted(), [&](const Node* part) { return objection_to(*part, rw).has_value(); }))
    return rw.decline("the target lacks part of the expansion too");
  return rw.replace(node, results);
}

Outcome expand_runtime_operator(const Node& node, Rewriter& rw) {
  const std::optional<Severity> objection =
      is_runtime_operator(node) && !is_retired(node) ? objection_to(node, rw) : std::nullopt;
  if (!objection) return Outcome::no_match;
  const Operands results = emit_expansion(node, rw, expansion_for(node));
  if (results.empty()) return rw.decline("it has a mode or a shape that is not spelled out");
  // Where the node would merely run elsewhere, its data must gain by the change. Masks and indices may stay behind.
  const auto strands_data = [&](const Node* part) { return is_float(data_type_of(*part)) && objection_to(*part, rw); };
  if (objection != Severity::error && std::ranges::any_of(rw.emitted(), strands_data))
    return rw.decline("the target lacks part of the expansion too");
  return rw.replace(node, results);
}

Outcome expand_retired_operator(const Node& node, Rewriter& rw) {
  if (!is_retired(node) || (node.schema == nullptr && node.op_type != "ConstantFill")) return Outcome::no_match;
  const Operands results = emit_expansion(node, rw, expansion_for(node));
  return results.empty() ? Outcome::no_match : rw.replace(node, results);
}

}  // namespace

std::vector<Rule> standard_expand_rules() { return {{kExpandOperator, every_op(), expand_operator}}; }

std::vector<Rule> nonstandard_expand_rules() {
  const auto for_any_target = [](const Node& node, Rewriter& rw) {
    return rw.constraints() != nullptr ? expand_retired_operator(node, rw) : Outcome::no_match;
  };
  return {
      {kExpandRetired, {Op::Other}, for_any_target},
      {kExpandRuntimeOperator, {Op::Other}, expand_runtime_operator},
  };
}

bool is_retired(const Node& node) {
  constexpr std::array<std::string_view, 11> kRetired{
      "Affine",          "ATen",        "ConstantFill",       "Crop",  "DynamicSlice", "GRUUnit",
      "GivenTensorFill", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"};
  return node.domain.empty() && node.function == nullptr && std::ranges::count(kRetired, node.op_type) > 0;
}

void expand_retired_operators(Context& context) {
  // No model of a later opset can be written without it.
  static const Rule rule = [] {
    Rule always{kExpandRetired, {Op::Other}, expand_retired_operator};
    always.info.can_be_withdrawn = false;
    always.info.required = true;
    return always;
  }();
  apply_rules(context, {&rule, 1});
}

}  // namespace onnxsmith
