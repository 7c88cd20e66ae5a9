#include "rules/rules.h"

namespace onnxsmith {

const std::vector<Rule>& simplification_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const auto family : {no_op_rules}) {
      for (Rule& rule : family()) all.push_back(std::move(rule));
    }
    return all;
  }();
  return rules;
}

}  // namespace onnxsmith
