#pragma once

#include "ops/strict_inference.h"
#include "targets/runtime_provider.h"

namespace onnxsmith {

inline constexpr std::string_view kNeuroGolf = "neurogolf";

// The scorer of the NeuroGolf 2026 contest, as of 2026-05-14.
class NeuroGolf : public Target {
 public:
  std::string source() const override { return "the contest's scorer of 2026-05-14, and " + cpu_.source(); }
  std::vector<Violation> violations(const Node& node) const override;
  // The Casts that the runtime puts around float16 nodes cost nothing.
  bool has_kernel(const Node& node, DType from, DType to) const override { return cpu_.can_run(node, from, to); }
  void examine_model(Model& model, const FileFacts& file, std::vector<Finding>& findings) const override;

 private:
  Cpu cpu_;
};

struct Scored {
  NeuroGolfScore score;
  std::map<std::string, StrictValue> values;
};

// Of a model as it is stored, without repairs. The model need not be resolved; if it is, missing kernels count.
Scored score_for_neurogolf(Model& model, const FileFacts& file);

}  // namespace onnxsmith
