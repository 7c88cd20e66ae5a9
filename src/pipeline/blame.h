#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "rewrite/journal.h"

namespace onnxsmith {

// Finds the first rewrite after which the model differs, by bisection over replays of a run whose result did.
// `differs` replays the run with the permissions that it is given. Nothing if no rewrite that can be withdrawn is to
// blame.
std::optional<Withdrawal> find_guilty_step(const Journal& journal, Permissions permissions,
                                           const std::function<bool(const Permissions&)>& differs);

// Forbids the last of the guilty steps, and more if they show a pattern. Returns a warning that says what.
std::string withdraw_last(std::span<const Withdrawal> guilty, std::span<const RuleInfo* const> rules,
                          Permissions& permissions);

}  // namespace onnxsmith
