#pragma once

#include "onnxsmith/compare.h"
#include "verify/verifier.h"

namespace onnxsmith {

// The names of the weights that two models hold in one type and shape, and with other numbers.
std::vector<std::string> changed_weights(const Graph& a, const Graph& b);
// For two models that agreed: says which change to a weight no sample has read, if there is one.
std::optional<std::string> find_unread_change(Verifier& verifier, const Candidate& candidate,
                                              const CompareReport& report);

}  // namespace onnxsmith
