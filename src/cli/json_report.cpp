#include "cli/json_report.h"

#include <nlohmann/json.hpp>

namespace onnxsmith::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

// An infinite number comes out as null too.
template <class Number>
Json or_null(const std::optional<Number>& number) {
  return number ? Json(*number) : Json();
}
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json summary_json(const ModelSummary& summary) {
  if (summary.bytes == 0) return nullptr;
  return {{"nodes", summary.nodes}, {"bytes", summary.bytes}, {"operators", summary.operators}};
}

Json change_json(const Change& change) {
  return {{"rule", change.rule},
          {"count", change.count},
          {"bytes_saved", change.bytes_saved},
          {"fidelity", name_of(change.fidelity)},
          {"examples", change.examples}};
}

Json verification_json(const Verification& verdict) {
  return {{"status", name_of(verdict.status)},
          {"reason", or_null(verdict.reason)},
          {"max_error", or_null(verdict.max_error)},
          {"tolerance", or_null(verdict.tolerance)},
          {"runtime_version", or_null(verdict.runtime_version)},
          {"samples", verdict.samples},
          {"notes", verdict.notes}};
}

Json precision_json(const std::optional<PrecisionSummary>& summary) {
  if (!summary) return nullptr;
  return {{"target", name_of(summary->target)},
          {"weight_share", or_null(summary->weight_share)},
          {"multiply_add_share", or_null(summary->multiply_add_share)},
          {"kept_fp32", array_of(summary->kept_fp32, [](const Fp32Region& region) {
             return Json{{"reason", region.reason}, {"nodes", region.nodes}};
           })}};
}

Json finding_json(const Finding& finding) {
  return {{"severity", name_of(finding.severity)},
          {"code", finding.code},
          {"node", or_null(finding.node)},
          {"message", finding.message},
          {"fix", or_null(finding.fix)}};
}

Json target_json(const std::optional<TargetSummary>& target) {
  return target ? Json{{"name", target->name}, {"source", target->source}, {"pieces", target->pieces}} : Json();
}

Json model_json(const ModelOutcome& outcome) {
  const auto& [report, error] = outcome;
  return {
      {"input", report.input.string()},
      {"output", report.written ? Json(report.output.string()) : Json()},
      {"before", summary_json(report.before)},
      {"after", summary_json(report.after)},
      {"changes", array_of(report.changes, change_json)},
      {"withdrawn", array_of(report.withdrawn,
                             [](const Withdrawal& each) { return Json{{"rule", each.rule}, {"node", each.node}}; })},
      {"warnings", report.warnings},
      {"suggestions", report.suggestions},
      {"precision", precision_json(report.precision)},
      {"verification", verification_json(report.verification)},
      {"target", target_json(report.target)},
      {"findings", array_of(report.findings, finding_json)},
      {"error", error ? Json{{"exit_status", static_cast<int>(error->kind())}, {"message", error->what()}} : Json()},
  };
}

// ASCII only, so that no control character of a name reaches a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string document(const Json& fields) {
  Json whole{{"version", kFormatVersion}};
  whole.update(fields);
  return whole.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string json_report(std::span<const ModelOutcome> outcomes) {
  return document({{"models", array_of(outcomes, model_json)}});
}

std::string json_report(const CheckReport& report) {
  return document({{"input", report.input.string()},
                   {"target", target_json(report.target)},
                   {"pieces_after_optimize", or_null(report.pieces_after_optimize)},
                   {"findings", array_of(report.findings, finding_json)}});
}

std::string json_rule_list(std::span<const RuleDescription> rules) {
  return document({{"rules", array_of(rules, [](const RuleDescription& rule) {
                      return Json{
                          {"name", rule.name},         {"phase", rule.phase},   {"fidelity", name_of(rule.fidelity)},
                          {"required", rule.required}, {"opt_in", rule.opt_in}, {"summary", rule.summary}};
                    })}});
}

}  // namespace onnxsmith::cli
