// Nodes that give back their input.

#include "rewrite/rewriter.h"
#include "rules/rules.h"

namespace onnxsmith {
namespace {

// Identity(x) -> x. Before an output, the producer of x takes the output's name.
Outcome remove_identity(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  const Value& y = node.output();
  // It has to stay, but its other readers can still read x.
  const bool has_other_readers = std::ranges::any_of(y.uses(), [](const Use& use) { return !use.node->is_result(); });
  if (y.is_output() && !node.graph().can_become_output(x) && !has_other_readers) {
    return rw.decline("the output needs a node of its own");
  }
  return rw.replace(node, x);
}

}  // namespace

std::vector<Rule> no_op_rules() {
  return {
      {{"remove-identity", "Identity goes; before an output, its producer takes the output's name"},
       {Op::Identity},
       remove_identity},
  };
}

}  // namespace onnxsmith
