#pragma once

#include <vector>

#include "rewrite/context.h"
#include "rewrite/rule.h"

namespace onnxsmith {

// The legalizing rules that replace an operator by its expansion.
std::vector<Rule> standard_expand_rules();
std::vector<Rule> nonstandard_expand_rules();

// Whether it is one of the experimental operators that ONNX dropped at opset 10.
bool is_retired(const Node& node);
// Whatever the constraints are.
void expand_retired_operators(Context& context);

}  // namespace onnxsmith
