#include <algorithm>
#include <set>

#include "driver/assess.h"
#include "driver/catalogue.h"
#include "driver/defects.h"
#include "driver/guarded.h"
#include "driver/pipeline.h"
#include "onnxsmith/onnxsmith.h"
#include "targets/assessment.h"
#include "targets/codes.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

// The model as `optimize` would leave it, as far as that can be told without a runtime and without large weights.
std::unique_ptr<Context> dry_run(const Input& input, const OptimizeOptions& options) {
  std::vector<std::string> unheard;
  RuleFilter filter = rule_filter_for(options, builtin_rules(), unheard);
  for (const RuleInfo* rule : catalogue(builtin_rules())) {
    if (rule->reads_weights) filter.disabled.emplace(rule->name);
  }
  std::unique_ptr<Context> context = input.repaired->clone();
  context->journal.set_filter(std::move(filter));
  Pipeline pipeline(input, options, builtin_rules());
  pipeline.run(Stage::transform, *context);
  pipeline.run(Stage::declare, *context);
  return context;
}

// A finding is mended if it is gone, and no node that was added has one like it.
void credit_mended(std::vector<Finding>& findings, const std::vector<Finding>& left, const std::string& fix) {
  using Pairs = std::set<std::pair<std::string_view, std::string_view>>;
  Pairs before;
  Pairs staying;
  std::set<std::string_view> moved;
  for (const Finding& finding : findings) before.emplace(finding.code, finding.node);
  for (const Finding& finding : left) {
    staying.emplace(finding.code, finding.node);
    if (!before.contains({finding.code, finding.node})) moved.insert(finding.message);
  }
  for (Finding& finding : findings) {
    if (finding.fix.empty() && !staying.contains({finding.code, finding.node}) && !moved.contains(finding.message))
      finding.fix = fix;
  }
}

// A target offers to lower an opset that is too new for it, without knowing whether this model allows that.
void confirm_lowering(const Input& input, OptimizeOptions options, std::vector<Finding>& findings) {
  options.opset = input.target.target->newest_loadable_opset();
  const auto offer = std::ranges::find(findings, code::kUnsupportedVersion, &Finding::code);
  if (offer == findings.end() || input.repaired->model.graph().opset() <= *options.opset) return;
  try {
    dry_run(input, options);
  } catch (const Error&) {
    offer->fix.clear();
  }
}

void check_against_target(const Input& input, const OptimizeOptions& options, CheckReport& report) {
  std::vector<Finding> findings;
  report.target = assess(*input.repaired->clone(), input.target, file_facts(input.path, input.file), findings);
  const std::unique_ptr<Context> optimized = dry_run(input, options);
  std::vector<Finding> left;
  report.pieces_after_optimize = assess(*optimized, input.target, file_facts(optimized->model), left).pieces;
  credit_mended(findings, left, "optimize --target " + options.target);
  confirm_lowering(input, options, findings);
  report.findings.insert(report.findings.end(), findings.begin(), findings.end());
}

CheckReport run_check(const fs::path& path, const CheckOptions& given) {
  const OptimizeOptions options{.dims = given.dims, .input_shapes = given.input_shapes, .target = given.target};
  const Input input = read_input(path, options);
  CheckReport report{.input = path, .findings = defects_of(*input.repaired)};
  if (!options.target.empty()) check_against_target(input, options, report);
  sort_findings(report.findings);
  return report;
}

}  // namespace

CheckReport check(const fs::path& input, const CheckOptions& options) {
  return guarded([&] { return run_check(input, options); });
}

}  // namespace onnxsmith
