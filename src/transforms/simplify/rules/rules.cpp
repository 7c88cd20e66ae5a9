#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {

const std::vector<Rule>& simplification_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const auto family : {no_op_rules, size_rules, control_flow_rules, sequence_rules, activation_rules,
                              normalization_rules, cast_rules, arithmetic_rules, reshape_rules, transpose_rules,
                              slice_rules, concat_rules, reduction_rules, padding_rules, affine_rules, matrix_rules}) {
      for (Rule& rule : family()) all.push_back(std::move(rule));
    }
    return all;
  }();
  return rules;
}

}  // namespace onnxsmith
