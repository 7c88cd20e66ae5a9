#pragma once

#include "onnxsmith/report.h"
#include "verify/criteria.h"
#include "verify/output_traits.h"
#include "verify/side.h"
#include "verify/terms.h"

namespace onnxsmith {

struct Trial {
  const Graph& graph;            // of the original
  const Dependence& dependence;  // of that graph
  const Side& original;
  const Side& candidate;
  const Criteria& criteria;
  const Terms& terms;
  bool original_has_halves;
  // What the candidate gave on the first sample, if it has been run on that already.
  const RunResult* first_result = nullptr;
};

// How a candidate did on one sample, or by one measure on all.
struct Assessment {
  bool fails() const { return excess > 1; }

  double error = 0;   // the largest, as a share of a magnitude
  double excess = 0;  // the error as a multiple of what is allowed
  bool has_run = true;
  std::string reason;   // in a few lines, if it fails
  std::string summary;  // in part of one
  // A channel that is far off in an output that keeps the user's tolerance.
  std::string warning;
  // The original moves as much by itself, so the sample says nothing.
  bool is_inconclusive = false;
};

struct Judgement {
  // The largest excess of anything but a probe, or with `counts_probes` of anything.
  double excess(const Samples& samples, bool counts_probes) const;

  std::vector<Assessment> by_sample;
  Assessment overall;
  std::vector<OutputMeasures> measures;
  std::vector<std::string> notes;
  // Why agreement shows nothing, if it does not.
  std::string doubt;
};

// `thorough` also takes every measure, and looks behind outputs that show nothing.
enum class Scrutiny { quick, thorough };

// Runs the candidate on the samples. Throws RuntimeFailure if it does not load, or goes over a budget on a core sample.
Judgement judge(const Trial& trial, const Samples& samples, Scrutiny scrutiny);

}  // namespace onnxsmith
