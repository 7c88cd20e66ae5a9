#include "rewrite/limits.h"

#include <algorithm>

namespace onnxsmith {

bool Limits::objects_to(const Node& node, std::string_view about) const {
  return std::ranges::count(objections(node), about, &Objection::about) > 0;
}

bool Limits::is_worse(const Node& proposed, const Node& present) const {
  const std::vector<Objection> added = objections(proposed);
  const std::vector<Objection> known = added.empty() ? added : objections(present);
  return std::ranges::any_of(added, [&](const Objection& objection) {
    return std::ranges::none_of(
        known, [&](const Objection& other) { return other.code == objection.code && other.about == objection.about; });
  });
}

bool Limits::wants_folded(const Node& node) const {
  for (const Value* output : node.outputs()) {
    for (size_t i = 0; output != nullptr && i < output->uses().size(); ++i) {
      const Node& reader = *output->uses()[i].node;
      if (!reader.is_result() && std::ranges::count(objections(reader), output, &Objection::wanted_constant) > 0)
        return true;
    }
  }
  return std::ranges::count(objections(node), Severity::error, &Objection::severity) > 0;
}

}  // namespace onnxsmith
