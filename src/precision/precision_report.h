#pragma once

#include <vector>

#include "onnxsmith/report.h"
#include "precision/plan.h"

namespace onnxsmith {

// Adds what the precision phase did to the report: the shares, the regions, and its warnings and suggestions.
void report_precision(Model& model, const OptimizeOptions& options, const std::vector<KeptRegion>& regions,
                      OptimizeReport& report);

}  // namespace onnxsmith
