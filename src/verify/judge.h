#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "onnxsmith/report.h"
#include "verify/candidate.h"
#include "verify/output_traits.h"
#include "verify/terms.h"

namespace onnxsmith {

// By sample, then by the value's name.
using Results = std::vector<std::map<std::string, RuntimeValue>>;

// Runs a model on every sample. Gives its outputs, and the inner values of its main graph that `probes` names.
using Runner = std::function<Results(const std::vector<std::string>& probes)>;

struct Trial {
  const Graph& original;
  const Graph& candidate;
  const Renaming& renamed;
  const Dependence& dependence;  // of the original
  const Terms& terms;
  double tolerance;
  bool stops_at_difference;  // or goes on, to find the largest error
  Runner run_original;
  Runner run_candidate;
};

// Sets the status, reason and error of a verdict whose samples are described, and adds to its notes.
void judge(const Trial& trial, Verification& verdict);

}  // namespace onnxsmith
