#pragma once

#include <span>

#include "infer/inferrer.h"
#include "transforms/simplify/fold.h"
#include "rewrite/apply_rules.h"
#include "rewrite/journal.h"

namespace onnxsmith {

// The simplify phase: rules and whole-graph passes in turn, until nothing changes. It takes a repaired model.
void simplify(Model& model, std::span<const Rule> rules, ConstantFolder& folder, Inferrer& inferrer, Journal& journal,
              const DeclineListener& on_decline = {});

}  // namespace onnxsmith
