#pragma once

#include "infer/inferrer.h"
#include "onnxsmith/options.h"
#include "precision/hazards.h"
#include "rewrite/journal.h"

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

// The precision phase, on a sorted and inferred model. All types are decided before anything is rounded.
class PrecisionChange {
 public:
  PrecisionChange(Model& model, const OptimizeOptions& options, Inferrer& inferrer, Journal& journal);

  // The nodes that would be narrowed, were it not for what measuring shows. In the order in which they run.
  std::vector<const Node*> narrowable() const;
  // Returns the connected regions that stay in float32.
  std::vector<KeptRegion> apply(const MeasuredReasons& measured);

 private:
  void keep_requested();
  void keep_unsupported();
  void keep_idle_nodes();
  std::vector<KeptRegion> regions() const;
  void narrow_weights();

  Model& model_;
  const OptimizeOptions& options_;
  Inferrer& inferrer_;
  Journal& journal_;
  std::optional<DType> half_;
  std::vector<const Node*> nodes_;  // those with float32 values
  KeptNodes kept_;
};

// Makes a model with 16-bit floats one that a CPU runs faithfully: in float32, `with_rounding` after every operator.
void widen_for_running(Model& model, Inferrer& inferrer, bool with_rounding);

}  // namespace onnxsmith
