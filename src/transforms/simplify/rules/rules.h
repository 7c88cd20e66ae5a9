#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace onnxsmith {

// Every local rewrite. Where two match one node, the earlier wins.
const std::vector<Rule>& simplification_rules();

// For --minimize memory.
std::vector<Rule> memory_rules();

// The families, one a file.
std::vector<Rule> no_op_rules();
std::vector<Rule> size_rules();
std::vector<Rule> control_flow_rules();
std::vector<Rule> sequence_rules();
std::vector<Rule> activation_rules();
std::vector<Rule> normalization_rules();
std::vector<Rule> cast_rules();
std::vector<Rule> arithmetic_rules();
std::vector<Rule> reshape_rules();
std::vector<Rule> transpose_rules();
std::vector<Rule> slice_rules();
std::vector<Rule> concat_rules();
std::vector<Rule> reduction_rules();
std::vector<Rule> padding_rules();
std::vector<Rule> affine_rules();
std::vector<Rule> matrix_rules();

}  // namespace onnxsmith
