#include "rewrite/constraints.h"

#include <algorithm>

namespace onnxsmith {

bool Constraints::is_violated_by(const Node& node, std::string_view about) const {
  return std::ranges::count(violations(node), about, &Violation::about) > 0;
}

bool Constraints::is_worse(const Node& proposed, const Node& present) const {
  const std::vector<Violation> added = violations(proposed);
  const std::vector<Violation> known = added.empty() ? added : violations(present);
  return std::ranges::any_of(added, [&](const Violation& violation) {
    return std::ranges::none_of(
        known, [&](const Violation& other) { return other.code == violation.code && other.about == violation.about; });
  });
}

bool Constraints::wants_folded(const Node& node) const {
  for (const Value* output : node.outputs()) {
    for (size_t i = 0; output != nullptr && i < output->uses().size(); ++i) {
      const Node& reader = *output->uses()[i].node;
      if (!reader.is_result() && std::ranges::count(violations(reader), output, &Violation::wanted_constant) > 0)
        return true;
    }
  }
  return std::ranges::count(violations(node), Severity::error, &Violation::severity) > 0;
}

}  // namespace onnxsmith
