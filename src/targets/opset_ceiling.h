#pragma once

#include "rewrite/constraints.h"

namespace onnxsmith {

// Objects to what an earlier opset cannot express, so that the legalizing rules clear the way for lowering.
class OpsetCeiling : public Constraints {
 public:
  explicit OpsetCeiling(std::int64_t opset) : opset_(opset) {}

  std::vector<Violation> violations(const Node& node) const override;
  bool has_kernel(const Node& node, DType from, DType to) const override;
  std::int64_t opset_ceiling() const override { return opset_; }

 private:
  std::int64_t opset_;
};

}  // namespace onnxsmith
