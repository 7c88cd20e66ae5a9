#pragma once

#include <map>
#include <string>
#include <vector>

#include "rewrite/pattern.h"
#include "rewrite/rewriter.h"

namespace onnxsmith {

// Turns a pattern that a rule file gives as a graph into one for the matcher.

// The node that makes the pattern's first output; null if none does.
const Node* root_of(const Graph& pattern);

// The nodes of the domain "require". Checking one throws an input error if it is malformed.
bool is_condition(const Node& node);
void check_condition(const Node& node);

struct FileMatch {
  std::string obstacle;  // where the nearest miss parts from the pattern; empty for a match
  Operands inputs;
  Operands outputs;
  std::vector<Attribute> variables;
};

class FilePattern {
 public:
  // The graph must be sorted and have a root, and must outlive this.
  explicit FilePattern(const Graph& graph);
  FilePattern(const FilePattern&) = delete;
  FilePattern& operator=(const FilePattern&) = delete;

  // The node must have the root's operator.
  FileMatch match(const Node& root) const;

 private:
  Pattern pattern_of(const Value& wanted) const;
  bool node_matches(const Node& wanted, const Node& node, Match& match, Pattern::Rest rest) const;
  bool meets_conditions(Match& match) const;
  bool is_self_contained(Match& match) const;
  const Value* found_for(const Value& wanted, const Match& match) const { return match.find(captures_.at(&wanted)); }

  const Graph& graph_;
  std::map<const Value*, Capture> captures_;
  std::map<const Node*, std::vector<Pattern>> operands_;
};

}  // namespace onnxsmith
