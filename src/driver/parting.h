#pragma once

#include "onnxsmith/compare.h"
#include "verify/verifier.h"

namespace onnxsmith {

// Finds the value at which the error grows most, on a way to an output that differs. The report must have its trace,
// which is filled in around that value.
void locate_parting(Verifier& verifier, const Candidate& candidate, CompareReport& report);

// The names of the weights that two models hold in one type and shape, and with other numbers.
std::vector<std::string> changed_weights(const Graph& a, const Graph& b);
// For two models that agreed: says which change to a weight no sample has read, if there is one.
std::optional<std::string> find_unread_change(Verifier& verifier, const Candidate& candidate,
                                              const CompareReport& report);

}  // namespace onnxsmith
