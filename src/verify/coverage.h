#pragma once

#include "onnxsmith/report.h"
#include "verify/samples/sampler.h"

namespace onnxsmith {

// Fills in what the samples held and the rows of tables that they missed, and sums it all up in one line.
void describe_coverage(const Sampler& sampler, const Samples& samples, Coverage& coverage);

}  // namespace onnxsmith
