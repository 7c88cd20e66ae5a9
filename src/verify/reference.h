#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/engine.h"
#include "verify/output_traits.h"
#include "verify/samples/sampler.h"

namespace onnxsmith {

// Samples that a model accepts, and what it makes of them.
struct Reference {
  std::vector<Sample> samples;
  std::vector<std::vector<RuntimeValue>> outputs;  // by sample
  std::vector<std::string> notes;
  bool missed_a_switch = false;  // it did not run on both sides of every switch
};

std::vector<std::string> output_names(const Graph& graph);

// Tries shapes and ranges on the loaded model, of which `graph` is the main graph, until it has run on two sets of
// shapes and both sides of each switch. Throws the first RuntimeFailure if it accepts no input at all.
Reference find_reference(Session& session, const Graph& graph, const Sampler& sampler, const Dependence& dependence);

}  // namespace onnxsmith
