#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/engine.h"
#include "transforms/simplify/fold_plan.h"

namespace onnxsmith {

// Computes the values of a plan: natively where it can, and the rest in one batch in the runtime. A batch that fails
// is split, so that one bad node does not hold back the others.
class FoldEvaluation {
 public:
  FoldEvaluation(const FoldPlan& plan, Engine* engine);

  // Null where it could not be computed.
  const Tensor* result(const Value& value) const;
  const std::vector<const Node*>& failed() const { return failed_; }
  // Why the runtime was of no use at all, if it was not.
  const std::string& obstacle() const { return obstacle_; }
  std::int64_t bytes_held() const { return bytes_held_; }

 private:
  bool evaluate_natively(const Node& node);
  void evaluate_in_runtime(std::span<const Node* const> nodes);
  void run_batch(std::span<const Node* const> nodes);

  Engine* engine_;  // may be null
  std::map<std::uint32_t, Tensor> results_;
  std::vector<const Node*> failed_;
  std::string obstacle_;
  std::int64_t bytes_held_ = 0;
  int runs_left_ = 200;
};

}  // namespace onnxsmith
