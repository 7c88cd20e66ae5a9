#pragma once

#include <map>

#include "onnxsmith/options.h"
#include "rewrite/apply_rules.h"

namespace onnxsmith {

// Listens to the rules that decline, for --explain and for those of the user.
class RuleWatch {
 public:
  RuleWatch(const OptimizeOptions& options, std::span<const Rule> rules) : options_(options), rules_(rules) {}

  // Throws a verification error for a user's rule whose replacement cannot be right.
  void note(const Rule& rule, const Node& root, const Decline& decline);
  // Adds the explanations, and warns of each rule of the user's that never applied.
  void report(const Journal& journal, OptimizeReport& report) const;

 private:
  std::vector<std::string> reasons_of(const RuleInfo& rule, const Journal& journal) const;
  std::string why_nothing_matched(const RuleInfo& rule) const;

  const OptimizeOptions& options_;
  std::span<const Rule> rules_;
  std::map<std::string_view, std::map<std::string, std::string>> reasons_;  // by rule, then by node: the last one
};

}  // namespace onnxsmith
