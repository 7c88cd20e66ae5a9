#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace onnxsmith {

// The families of local simplifications, one a file.
std::vector<Rule> no_op_rules();
std::vector<Rule> size_rules();
std::vector<Rule> control_flow_rules();
std::vector<Rule> sequence_rules();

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
