#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/node.h"
#include "rewrite/rule_info.h"

namespace onnxsmith {

class Rewriter;

// A rule that does not apply is an ordinary result, never an exception.
enum class Outcome { no_match, declined, applied };

// A local rewrite. It reads the graph around a root node, and changes it only through the Rewriter.
struct Rule {
  RuleInfo info;
  std::vector<Op> roots;
  std::function<Outcome(const Node& root, Rewriter& rw)> apply;
  // Its pattern is one node, so no other rule should make such nodes.
  bool removes_operator = false;
  // Its only inexactness is that a -0 may become 0 or stay, which tips no decision.
  bool changes_only_signs_of_zeros = false;
};

// Why a rule did not apply where its pattern matched.
struct Decline {
  std::string reason;
  // The replacement had another type or shape, so the rule itself is wrong there.
  bool is_mistyped = false;
};

using DeclineListener = std::function<void(const Rule& rule, const Node& root, const Decline& decline)>;

}  // namespace onnxsmith
