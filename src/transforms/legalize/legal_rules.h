#pragma once

#include <vector>

#include "rewrite/rewriter.h"

namespace onnxsmith {

// The rules of the legalize phase, one family a file. Each acts only on what the limits in force object to, so a new
// target gets them all.
std::vector<Rule> resize_rules();
std::vector<Rule> operand_rules();
std::vector<Rule> type_rules();
std::vector<Rule> expansion_rules();
std::vector<Rule> fused_convolution_rules();
std::vector<Rule> loop_rules();

// Where the standard leaves the order open, the reference needs this rule too, so that both choose alike.
Rule sort_top_k_rule();

constexpr RuleInfo legalizing(std::string_view name, std::string_view summary, Fidelity fidelity = Fidelity::exact) {
  return {name, summary, fidelity, Phase::legalize};
}

}  // namespace onnxsmith
