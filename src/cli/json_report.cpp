#include "cli/json_report.h"

#include <nlohmann/json.hpp>

#include "verify/criteria.h"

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

Json neurogolf_json(const std::optional<NeuroGolfScore>& golf) {
  if (!golf) return nullptr;
  return {{"accepted", golf->accepted},
          {"reason", or_null(golf->reason)},
          {"memory", or_null(golf->memory)},
          {"params", or_null(golf->params)},
          {"score", or_null(golf->score)}};
}

Json value_error_json(const ValueError& each) {
  return {{"value", each.value}, {"node", or_null(each.node)}, {"error", each.error}};
}

Json error_json(const std::optional<Error>& error) {
  return error ? Json{{"exit_status", static_cast<int>(error->kind())}, {"message", error->what()}} : Json();
}

Json summary_json(const ModelSummary& summary) {
  if (summary.bytes == 0) return nullptr;
  return {{"nodes", summary.nodes},
          {"bytes", summary.bytes},
          {"operators", summary.operators},
          {"intermediate_bytes", or_null(summary.intermediate_bytes)},
          {"neurogolf", neurogolf_json(summary.neurogolf)}};
}

Json change_json(const Change& change) {
  return {{"rule", change.rule},
          {"count", change.count},
          {"bytes_saved", change.bytes_saved},
          {"fidelity", name_of(change.fidelity)},
          {"examples", change.examples}};
}

Json measures_json(const OutputMeasures& measures) {
  return {{"output", measures.output},
          {"decided_by", name_of(measures.decided_by)},
          {"value", or_null(measures.value)},
          {"tolerance", measures.tolerance},
          {"max_error", or_null(measures.max_error)},
          {"cosine_distance", or_null(measures.cosine_distance)},
          {"kl_divergence", or_null(measures.kl_divergence)},
          {"top1_agreement", or_null(measures.top1_agreement)},
          {"snr_db", or_null(measures.snr_db)}};
}

Json coverage_json(const Coverage& coverage) {
  if (coverage.summary.empty()) return nullptr;
  return {{"summary", coverage.summary},
          {"real_samples", coverage.real_samples},
          {"random_samples", coverage.random_samples},
          {"inputs", array_of(coverage.inputs,
                              [](const InputCoverage& input) {
                                return Json{{"input", input.input},
                                            {"low", or_null(input.low)},
                                            {"high", or_null(input.high)},
                                            {"smallest_shape", input.smallest_shape},
                                            {"largest_shape", input.largest_shape}};
                              })},
          {"probes", coverage.probes},
          {"never_run", coverage.never_run}};
}

Json verification_json(const Verification& verdict) {
  return {{"status", name_of(verdict.status)},
          {"reason", or_null(verdict.reason)},
          {"max_error", or_null(verdict.max_error)},
          {"tolerance", or_null(verdict.tolerance)},
          {"runtime_version", or_null(verdict.runtime_version)},
          {"provider", or_null(verdict.provider)},
          {"samples", verdict.samples},
          {"notes", verdict.notes},
          {"limits", verdict.limits},
          {"coverage", coverage_json(verdict.coverage)},
          {"measures", array_of(verdict.measures, measures_json)},
          {"engine", or_null(verdict.engine)}};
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

Json quantized_layer_json(const QuantizedLayer& layer) {
  return {{"node", layer.node},
          {"weight", layer.weight},
          {"elements", layer.elements},
          {"bits", or_null(layer.bits)},
          {"form", or_null(layer.form)},
          {"reason", or_null(layer.reason)},
          {"sensitivity", or_null(layer.sensitivity)}};
}

Json quantization_json(const std::optional<QuantizationSummary>& summary) {
  if (!summary) return nullptr;
  return {{"layers", array_of(summary->layers, quantized_layer_json)},
          {"calibration_samples", summary->calibration_samples},
          {"trials", array_of(summary->trials,
                              [](const QuantizationTrial& trial) {
                                return Json{{"bytes", trial.bytes}, {"error", trial.error}};
                              })},
          {"error_name", or_null(summary->error_name)},
          {"requirements", summary->requirements}};
}

Json run_time_json(const RunTime& time) {
  return {{"load_seconds", time.load_seconds},
          {"seconds", time.seconds},
          {"low_seconds", time.low_seconds},
          {"high_seconds", time.high_seconds},
          {"runs", time.runs}};
}

Json timing_json(const std::optional<Timing>& timing) {
  if (!timing) return nullptr;
  return {{"before", run_time_json(timing->before)},
          {"after", run_time_json(timing->after)},
          {"within_noise", timing->is_within_noise},
          {"sample", timing->sample},
          {"engine", timing->engine}};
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
      {"assumptions", report.assumptions},
      {"explanations", report.explanations},
      {"trace", array_of(report.trace, value_error_json)},
      {"error", error_json(error)},
      {"quantization", quantization_json(report.quantization)},
      {"timing", timing_json(report.timing)},
  };
}

Json port_json(const Port& port) { return {{"name", port.name}, {"type", port.type}}; }

Json inspection_json(const InspectReport& report) {
  Json by_type = Json::object();
  for (const auto& [type, total] : report.weights_by_type)
    by_type[type] = {{"parameters", total.parameters}, {"bytes", total.bytes}};
  Json json{
      {"input", report.input.string()},
      {"producer", or_null(report.producer)},
      {"ir_version", report.ir_version},
      {"opsets", report.opsets},
      {"inputs", array_of(report.inputs, port_json)},
      {"outputs", array_of(report.outputs, port_json)},
      {"bytes", report.summary.bytes},
      {"nodes", report.summary.nodes},
      {"operators", report.summary.operators},
      {"parameters", report.parameters},
      {"weight_bytes", report.weight_bytes},
      {"weights_by_type", by_type},
  };
  Json unsettled = Json::object();
  for (const auto& [name, figure] : {std::pair("macs", &report.macs),
                                     {"intermediate_bytes", &report.intermediate_bytes},
                                     {"peak_bytes", &report.peak_bytes}}) {
    json[name] = or_null(figure->value);
    if (!figure->value) unsettled[name] = figure->depends_on;
  }
  json["unsettled"] = unsettled;
  json["neurogolf"] = neurogolf_json(report.neurogolf);
  json["findings"] = array_of(report.findings, finding_json);
  json["weights"] = array_of(report.weights, [](const WeightInfo& weight) {
    return Json{{"name", weight.name},
                {"type", weight.type},
                {"bytes", weight.bytes},
                {"reader", or_null(weight.reader)},
                {"duplicate_of", or_null(weight.duplicate_of)}};
  });
  json["node_list"] = array_of(report.node_list, [](const NodeInfo& node) {
    return Json{{"name", node.name},
                {"op", node.op},
                {"outputs", array_of(node.outputs, port_json)},
                {"macs", or_null(node.macs)},
                {"live_bytes", or_null(node.live_bytes)}};
  });
  return json;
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

std::string json_report(const InspectReport& report) { return document(inspection_json(report)); }

std::string json_report(std::span<const InspectOutcome> outcomes) {
  return document({{"models", array_of(outcomes, [](const InspectOutcome& outcome) {
                      Json json = outcome.error ? Json{{"input", outcome.report.input.string()}}
                                                : inspection_json(outcome.report);
                      json["error"] = error_json(outcome.error);
                      return json;
                    })}});
}

std::string json_report(const CompareReport& report) {
  const auto side = [](const std::filesystem::path& path, const ModelSummary& summary) {
    return Json{
        {"input", path.string()}, {"nodes", summary.nodes}, {"bytes", summary.bytes}, {"operators", summary.operators}};
  };
  return document({{"a", side(report.a, report.summary_a)},
                   {"b", side(report.b, report.summary_b)},
                   {"interface_changes", report.interface_changes},
                   {"changed_weights", report.changed_weights},
                   {"verification", verification_json(report.verification)},
                   {"outputs", array_of(report.outputs, value_error_json)},
                   {"first_difference", report.first_difference ? value_error_json(*report.first_difference) : Json()},
                   {"trace", array_of(report.trace, value_error_json)}});
}

std::string json_report(const BenchReport& report) {
  const auto operator_json = [](const OperatorTime& each) {
    return Json{{"op", each.op}, {"nodes", each.nodes}, {"share", each.share}};
  };
  return document({{"engine", report.engine},
                   {"runtime_version", report.runtime_version},
                   {"provider", or_null(report.provider)},
                   {"sample", report.sample},
                   {"models", array_of(report.models, [&](const BenchedModel& model) {
                      Json json{{"input", model.input.string()}};
                      json.update(run_time_json(model.time));
                      json["within_noise"] = model.is_within_noise;
                      json["operators"] = array_of(model.operators, operator_json);
                      return json;
                    })}});
}

std::string json_rule_list(std::span<const RuleDescription> rules) {
  return document({{"rules", array_of(rules, [](const RuleDescription& rule) {
                      return Json{
                          {"name", rule.name},         {"phase", rule.phase},   {"fidelity", name_of(rule.fidelity)},
                          {"required", rule.required}, {"opt_in", rule.opt_in}, {"summary", rule.summary}};
                    })}});
}

}  // namespace onnxsmith::cli
