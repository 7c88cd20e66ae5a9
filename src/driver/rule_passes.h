#pragma once

#include <span>

#include "rewrite/pass.h"
#include "rewrite/rule.h"
#include "targets/target.h"
#include "transforms/simplify/fold.h"

namespace onnxsmith {

// The passes that apply local rules. The rules, the folder and the constraints must outlive them.

// Keeps the built-in rules from making an operator that a user's rule removes.
Pass ban_removed_operators(std::span<const Rule> users_rules);
// No built-in rule runs beside these, since it could undo their work.
Pass apply_users_rules(std::span<const Rule> users_rules);
// The same, followed by folding and merging if a rule applied.
Pass apply_users_rules_and_tidy(std::span<const Rule> users_rules, ConstantFolder& folder);

// Simplifies, and then legalizes what violates the constraints, which may be null. They stay in force afterwards.
Pass simplify_within(const Constraints* constraints, std::span<const Rule> rules, ConstantFolder& folder);
// Before lowering, it spells out what the earlier opset cannot express. Throws usage errors.
Pass move_to_opset(std::int64_t opset, std::span<const Rule> rules, ConstantFolder& folder);
// The target may be null. The result always runs on the CPU too.
Pass minimize_memory(const Target* target, std::span<const Rule> rules, ConstantFolder& folder);

}  // namespace onnxsmith
