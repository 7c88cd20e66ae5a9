#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnxsmith/options.h"
#include "rewrite/journal.h"
#include "rewrite/rule.h"

namespace onnxsmith {

// Every local rule, in the order of their phases.
const std::vector<Rule>& builtin_rules();

// The rewrites of the pipeline's passes and the given local rules, in the order of their phases.
std::vector<const RuleInfo*> catalogue(std::span<const Rule> rules);

// What --enable, --disable and --only ask for. An unknown name is a usage error.
RuleFilter rule_filter_for(const OptimizeOptions& options, std::span<const Rule> rules,
                           std::vector<std::string>& warnings);

}  // namespace onnxsmith
