#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "rewrite/journal.h"

namespace onnxsmith {

// Finds the first rewrite after which the model differs, by bisection over replays of a run whose result did.
// `differs` replays the run with the filter that it is given. Nothing if no rewrite that can be withdrawn is to
// blame.
std::optional<Withdrawal> find_faulty_step(const Journal& journal, RuleFilter filter,
                                           const std::function<bool(const RuleFilter&)>& differs);

// Forbids the last of the faulty steps, and more if they show a pattern. Returns a warning that says what.
std::string withdraw_last(std::span<const Withdrawal> faulty, std::span<const RuleInfo* const> rules,
                          RuleFilter& filter);

}  // namespace onnxsmith
