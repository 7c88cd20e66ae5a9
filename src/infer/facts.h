#pragma once

#include <string>

#include "ir/model.h"

namespace onnxsmith {

// What a node needs of its operands' sizes. Where the node is certain to run, that holds in every run that succeeds,
// and is kept in the symbols.
class Facts {
 public:
  explicit Facts(Model& model) : model_(model) {}

  // Returns the plainer of the two.
  Dim require_equal(const Dim& a, const Dim& b);
  void require_positive(const Dim& dim);
  // For sizes that broadcast against each other. It only guides the choice of samples.
  void expect_equal(const Dim& a, const Dim& b);
  // Marks the node as one that cannot run.
  void contradict(std::string why) { problem = std::move(why); }

  bool is_certain = false;
  bool has_learned = false;
  bool has_equalities = false;
  std::string problem;

 private:
  bool bind(const Dim& target, const Dim& value);

  Model& model_;
};

}  // namespace onnxsmith
