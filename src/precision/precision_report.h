#pragma once

#include <vector>

#include "onnxsmith/report.h"
#include "precision/plan.h"

namespace onnxsmith {

// Adds what the precision phase did to the report: the shares, the regions, and its warnings and suggestions.
void report_precision(Model& model, const OptimizeOptions& options, const std::vector<KeptRegion>& regions,
                      OptimizeReport& report);

struct ConversionResult {
  std::uint64_t bytes;
  std::optional<double> max_error;
};

// Sets the result beside the conversion in which nothing was kept for the samples' sake, if a tolerance of the user's
// has cost more than a tenth of the saving.
std::optional<std::string> cost_of_tolerance(const OptimizeOptions& options, std::uint64_t unconverted_bytes,
                                             const ConversionResult& fullest, const ConversionResult& result);

}  // namespace onnxsmith
