#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rewrite/journal.h"

namespace onnxsmith {

// Finds the first rewrite after which the model differs, by bisection over replays of a run whose result did.
// `differs` replays the run with the permissions that it is given. Nothing if no rewrite that can be withdrawn is to
// blame.
std::optional<Withdrawal> find_guilty_step(const Journal& journal, Permissions permissions,
                                           const std::function<bool(const Permissions&)>& differs);

}  // namespace onnxsmith
