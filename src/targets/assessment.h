#pragma once

#include "targets/target.h"

namespace onnxsmith {

// Adds the target's violations to the nodes of a sorted and inferred model, and counts the pieces that they leave.
TargetSummary assess_nodes(Model& model, const NamedTarget& target, std::vector<Finding>& findings);

// The gravest first, and otherwise in their order.
void sort_findings(std::vector<Finding>& findings);

}  // namespace onnxsmith
