#pragma once

#include "verify/side.h"

namespace onnxsmith {

// A part of the main graph that no sample reaches, and a way to run it all the same: both models are fed the condition
// of an If, or the scores before a threshold.
struct Detour {
  std::string part;  // as "the then branch of the If node ..."
  // The model may rely on the condition within a branch, so a difference there proves less than one behind a threshold.
  bool is_branch;
  std::vector<Use> operands;  // of the original's graph
  Side original;              // with those fed
  std::vector<Sample> samples;
};

struct Unreached {
  std::vector<Detour> detours;
  std::vector<std::string> never_run;  // the parts for which there is none
};

Unreached find_unreached(const Side& original, const Samples& samples);

// A branch that no sample takes, of an If that the other model lacks.
std::optional<std::string> untaken_branch_only_in(const Side& side, const Side& other, const Samples& samples);

// The candidate with the same operands fed. Nothing if it has no such nodes.
std::optional<Side> take_detour(const Detour& detour, const Side& candidate);
// Whether those operands hold the same in both models when they are not fed. If not, feeding them shows nothing.
bool means_the_same(const Detour& detour, const Side& original, const Side& candidate, double tolerance);

}  // namespace onnxsmith
