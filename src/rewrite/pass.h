#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "rewrite/context.h"

namespace onnxsmith {

// Work on a whole model. From the end of repair on, a pass is given a model that is sorted and inferred, and leaves it
// so.
struct Pass {
  std::string_view name;
  // The rewrites that it records in the journal. Listing one here is what makes it known to `rules` and `--disable`.
  std::vector<const RuleInfo*> rewrites;
  std::function<void(Context&)> run;
  // False only for those that come before repair.
  bool leaves_well_formed = true;
};

// Where the context checks passes, it throws std::logic_error if the pass leaves a malformed graph.
void run_pass(const Pass& pass, Context& context);

}  // namespace onnxsmith
