#pragma once

#include "verify/samples/sampler.h"

namespace onnxsmith {

// Recipes for one sample, of which the first that the model accepts is taken.
using Wish = std::vector<Recipe>;

// What the model is known to accept, and what further samples may cost.
struct PlanBasis {
  const Sampler& sampler;
  SampleShapes shapes;
  Draw how;
  double effort;  // 1 for a quick check
  bool overrides_defaults;
};

// Whether one run takes more than a further sample may.
bool is_costly(const PlanBasis& basis);

// Adds to the plain wishes the samples and probes beyond them: wider ranges, odd and long sizes, whole tables, other
// defaults, empty dims. Their draws are numbered from `how.index`. For a costly model, a plain wish serves as the wide
// one.
std::vector<Wish> plan_further_samples(const PlanBasis& basis, std::vector<Wish> plain);

// Samples that hold the rows at which the tables of two models differ most. `others` are the inputs of the second
// model, by their names in the first.
std::vector<Wish> plan_for_changed_rows(const PlanBasis& basis, const std::map<std::string, const Value*>& others);

}  // namespace onnxsmith
