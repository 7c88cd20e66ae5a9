#pragma once

#include "onnxsmith/report.h"
#include "verify/criteria.h"
#include "verify/output_traits.h"
#include "verify/side.h"
#include "verify/terms.h"

namespace onnxsmith {

// Some models amplify any rounding, so that no conversion to 16 bits keeps every element near. With `for_amplifiers`,
// an output for which the user chose no measure may be a few times as far off as noise moves it in the original, if the
// measure that fits it holds.
enum class Allowance { none, for_amplifiers };

// Fewer save too little in 16 bits.
inline constexpr double kWeightsWorthALooserBound = 1 << 15;

struct Trial {
  const Graph& graph;            // of the original
  const Dependence& dependence;  // of that graph
  const Side& original;
  const Side& candidate;
  const Criteria& criteria;
  const Terms& terms;
  bool original_has_halves;
  Allowance allowance;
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
  // The excess that was forgiven for an output that amplifies rounding.
  double forgiven = 0;
};

struct Judgement {
  // The largest excess of anything but a probe, or with `counts_probes` of anything.
  double excess(const Samples& samples, bool counts_probes) const;

  std::vector<Assessment> by_sample;
  Assessment overall;
  std::vector<OutputMeasures> measures;
  std::vector<std::string> notes;
  // Runs that failed in 16 bits, and were excused.
  std::vector<std::string> limits;
  std::vector<Magnitudes> magnitudes;  // by sample, in a simulation
  // Why agreement shows nothing, if it does not.
  std::string doubt;
};

// `thorough` also takes every measure, and looks behind outputs that show nothing.
enum class Scrutiny { quick, thorough };

// Runs the candidate on the samples. Throws RuntimeFailure if it does not load, or goes over a budget on a core sample.
Judgement judge(const Trial& trial, const Samples& samples, Scrutiny scrutiny);

}  // namespace onnxsmith
