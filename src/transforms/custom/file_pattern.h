#pragma once

#include <string>
#include <vector>

#include "rewrite/rewriter.h"

namespace onnxsmith {

// Matches a graph against a pattern that is itself a graph, from a rule file.

// The node that makes the pattern's first output; null if none does.
const Node* root_of(const Graph& pattern);

// The nodes of the domain "require". Checking one throws an input error if it is malformed.
bool is_condition(const Node& node);
void check_condition(const Node& node);

struct Match {
  std::string obstacle;  // where the nearest miss parts from the pattern; empty for a match
  Operands inputs;
  Operands outputs;
  std::vector<Attribute> variables;
};

Match match_pattern(const Graph& pattern, const Node& root);

}  // namespace onnxsmith
