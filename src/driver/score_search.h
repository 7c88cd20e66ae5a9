#pragma once

#include <span>

#include "onnxsmith/options.h"
#include "rewrite/rule.h"

namespace onnxsmith {

// The options under which the contest's scorer charges the least, found by trying several. The last leaves the model
// as it is, so an accepted one never gets worse. Throws an input error if the scorer accepts no result.
OptimizeOptions best_scoring_options(const std::filesystem::path& input, const OptimizeOptions& options,
                                     std::span<const Rule> rules);

}  // namespace onnxsmith
