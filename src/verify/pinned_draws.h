#pragma once

#include "ir/model.h"

// Two models draw different random numbers, so all that follows a draw could not be compared. Those of the main graph
// are therefore held at a constant, which is worked out from the distribution, so that a changed one still shows.
namespace onnxsmith {

bool is_pinned(const Node& node);
bool has_draws_to_pin(const Graph& graph);
// Doing it again changes nothing.
void pin_draws(Graph& graph);

}  // namespace onnxsmith
