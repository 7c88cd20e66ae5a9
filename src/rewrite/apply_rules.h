#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "infer/inferrer.h"
#include "rewrite/journal.h"
#include "rewrite/rule.h"

namespace onnxsmith {

using DeclineListener = std::function<void(const Rule& rule, const Node& root, std::string_view reason)>;

// Applies the enabled rules to a sorted and inferred model until none applies, and leaves it sorted and inferred.
// Nodes are visited in order, and again when a neighbour changes; at each, the first rule that applies wins.
void apply_rules(Model& model, std::span<const Rule> rules, Inferrer& inferrer, Journal& journal,
                 const DeclineListener& on_decline = {});

}  // namespace onnxsmith
