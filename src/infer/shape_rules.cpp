#include "infer/shape_rules.h"

#include <array>

namespace onnxsmith {

ShapeRule shape_rule_for(Op op) {
  static const std::array<ShapeRule, kOpCount> table = [] {
    std::array<ShapeRule, kOpCount> rules{};
    for (const auto family : {arithmetic_shape_rules, movement_shape_rules, window_shape_rules}) {
      for (const ShapeRuleEntry& entry : family()) {
        for (const Op each : entry.ops) rules[static_cast<size_t>(each)] = entry.rule;
      }
    }
    return rules;
  }();
  return table[static_cast<size_t>(op)];
}

}  // namespace onnxsmith
