#pragma once

#include "ir/model.h"

namespace onnxsmith {

// Two models draw different random numbers, so nothing that follows a draw could be compared. Both therefore read
// their normal and uniform draws from one table of random numbers.

bool is_shared_draw(const Node& node);
bool has_shared_draws(const Graph& graph);

// The opset whose operators read the table.
inline constexpr std::int64_t kOpsetForSharedDraws = 11;

// Replaces the draws of an inferred model, in subgraphs too. Each gets the numbers of its counterpart in `original`.
void share_draws(Model& model, const Graph& original);

}  // namespace onnxsmith
