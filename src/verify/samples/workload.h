#pragma once

#include "verify/samples/sample.h"
#include "verify/samples/sample_shapes.h"

namespace onnxsmith {

// An estimate of what one run takes. Samples are planned by it, and not by the clock, so that the same call gives the
// same verdict on every machine.
struct Workload {
  double work = 0;              // in multiply-adds, with all else counted as so many
  double largest_elements = 0;  // of one value that is no weight
};

// The graph must be inferred.
Workload workload_of(const Graph& graph, const InputShapes& shapes);

// Of all its steps.
double work_of(const Graph& graph, const Sample& sample);

}  // namespace onnxsmith
