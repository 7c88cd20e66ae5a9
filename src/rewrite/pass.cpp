#include "rewrite/pass.h"

#include <fmt/format.h>

#include <stdexcept>

#include "ir/well_formed.h"

namespace onnxsmith {

void run_pass(const Pass& pass, Context& context) {
  pass.run(context);
  if (!context.checks_passes || !pass.leaves_well_formed) return;
  if (const std::optional<std::string> fault = find_malformation(context.model))
    throw std::logic_error(fmt::format("after the pass \"{}\", {}", pass.name, *fault));
}

}  // namespace onnxsmith
