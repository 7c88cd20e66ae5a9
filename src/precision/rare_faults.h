#pragma once

#include "precision/kept_nodes.h"

namespace onnxsmith {

// Keeps what fails too rarely, or after too many steps, for a few samples to show: the making of choices inside the
// graph, and sums that are carried from step to step. The model must be sorted and inferred.
void keep_choices_and_states(const Graph& graph, KeptNodes& kept);

}  // namespace onnxsmith
