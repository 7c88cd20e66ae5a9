#pragma once

#include "onnxsmith/options.h"
#include "precision/kept_nodes.h"
#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kConvertPrecision{"convert-precision",
                                            "--precision moves nodes and weights to another float type",
                                            Fidelity::rounding, Phase::precision, true};

// The 16-bit type that the options ask for, if any.
std::optional<DType> half_type_of(const OptimizeOptions& options);

struct KeptRegion {
  std::string_view reason;
  std::vector<const Node*> nodes;
  std::vector<std::string> names;  // as --keep-fp32 takes them, whatever the nodes are called later
};

// Which nodes of a model change their float type. All types are decided before anything is rounded.
// A plan knows nodes by their ids, so it can be tried on any number of clones of the model that it was made for.
class PrecisionPlan {
 public:
  // Readies the model, and keeps in float32 what is known to need it without running anything.
  PrecisionPlan(Context& context, const OptimizeOptions& options);

  // The nodes that would be narrowed, or whose weights would, were it not for what measuring shows. In the order in
  // which they run.
  std::vector<const Node*> narrowable(const Model& model) const;
  // Whether only the storage of weights changes.
  bool keeps_arithmetic() const { return options_.weights_only; }
  // Converts the model, and returns the connected regions that stay in float32. A trial narrows even what is not
  // worth its Casts, so that it shows the error of those nodes.
  std::vector<KeptRegion> apply(Context& context, const MeasuredReasons& measured, bool is_trial = false) const;

 private:
  std::vector<const Node*> float_nodes_of(const Model& model) const;

  const OptimizeOptions& options_;
  std::optional<DType> half_;
  std::vector<std::uint32_t> float_nodes_;  // those with float32 values
  KeptNodes kept_;
};

}  // namespace onnxsmith
