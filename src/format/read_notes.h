#pragma once

#include <string>
#include <vector>

#include "onnxsmith/error.h"

namespace onnxsmith {

class Node;

// Defects that the IR cannot hold, and that reading therefore mends. Each list names the values or domains affected.
struct ReadNotes {
  // Throws an input error, unless reading is lenient.
  void refuse(std::string problem) {
    if (!is_lenient) throw Error(ErrorKind::input, problem);
    problems.push_back(std::move(problem));
  }

  // With problems, the model is good for counting and nothing else.
  bool is_lenient = false;
  bool lacks_data = false;
  std::vector<std::string> problems;

  std::vector<std::string> repeated_definitions;  // a node or initializer given twice, alike both times
  std::vector<std::string> repeated_operators;    // of those nodes
  std::vector<std::string> shadowing_values;      // defined in a subgraph under a name that it can already see
  std::vector<std::string> orphaned_value_info;
  std::vector<std::string> unlisted_initializers;  // not among the inputs, as IR 3 requires
  std::vector<const Node*> twin_branches;          // Ifs whose branches give an output one name: valid, but not for all
  std::vector<std::string> aliased_domains;        // "ai.onnx" for the default one
};

}  // namespace onnxsmith
