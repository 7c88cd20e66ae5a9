#pragma once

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
  Outcome (*apply)(const Node& root, Rewriter& rw);
};

}  // namespace onnxsmith
