#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "rewrite/context.h"
#include "rewrite/rule.h"

namespace onnxsmith {

// Applies the enabled rules to a sorted and inferred model until none applies, and leaves it sorted and inferred.
// Nodes are visited in order, and again when a neighbour changes; at each, the first rule that applies wins.
void apply_rules(Context& context, std::span<const Rule> rules);

}  // namespace onnxsmith
