#pragma once

#include <span>
#include <string>

#include "onnxsmith/report.h"

namespace onnxsmith::cli {

// Findings that differ only in their node.
using FindingGroup = std::vector<const Finding*>;
std::vector<FindingGroup> grouped(std::span<const Finding> findings);

// A line for each group, and with `verbose` its nodes under it.
std::string finding_lines(std::span<const Finding> findings, bool verbose);

// "tensorrt:11: no known blocker; about 1 piece".
std::string verdict_of(std::span<const Finding> findings, const std::optional<TargetSummary>& target);

std::string check_text(const CheckReport& report, bool verbose);

}  // namespace onnxsmith::cli
