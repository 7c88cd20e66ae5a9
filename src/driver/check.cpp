#include <algorithm>
#include <set>

#include "base/text.h"
#include "onnxsmith/onnxsmith.h"
#include "driver/catalogue.h"
#include "driver/defects.h"
#include "driver/guarded.h"
#include "targets/assessment.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

// The model as `optimize` would leave it, as far as that can be told without a runtime and without large weights.
std::unique_ptr<Workpiece> dry_run(const fs::path& input, const OptimizeOptions& options) {
  std::vector<std::string> unheard;
  RuleFilter filter = rule_filter_for(options, builtin_rules(), unheard);
  filter.disabled.insert({"merge-weights", "share-transposed-weights", "fold-batch-normalization",
                               "fold-scale-and-bias", "fold-scale-into-linear", "fold-input-scale"});
  filter.uses_runtime = false;
  auto work = std::make_unique<Workpiece>(input, options, std::move(filter));
  work->transform(builtin_rules());
  work->finish();
  return work;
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

void confirm_lowering(const fs::path& input, OptimizeOptions options, Finding& finding) {
  constexpr std::string_view kLowering = "optimize --opset ";
  if (!finding.fix.starts_with(kLowering)) return;
  options.opset = parse_integer(std::string_view(finding.fix).substr(kLowering.size()));
  try {
    dry_run(input, options);
  } catch (const Error&) {
    finding.fix.clear();
  }
}

CheckReport run_check(const fs::path& input, const CheckOptions& given) {
  const OptimizeOptions options{.dims = given.dims, .input_shapes = given.input_shapes, .target = given.target};
  Workpiece work(input, options, {});
  CheckReport report{.input = input, .findings = defects_of(work)};
  if (!options.target.empty()) {
    std::vector<Finding> findings;
    report.target = work.assess(file_facts(input, work.source()), findings);

    std::vector<Finding> left;
    report.pieces_after_optimize = dry_run(input, options)->assess_result(left).pieces;
    credit_mended(findings, left, "optimize --target " + options.target);
    for (Finding& finding : findings) confirm_lowering(input, options, finding);
    report.findings.insert(report.findings.end(), findings.begin(), findings.end());
  }
  sort_findings(report.findings);
  return report;
}

}  // namespace

CheckReport check(const fs::path& input, const CheckOptions& options) {
  return guarded([&] { return run_check(input, options); });
}

}  // namespace onnxsmith
