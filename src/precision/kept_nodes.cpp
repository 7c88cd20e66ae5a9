#include "precision/kept_nodes.h"

#include <algorithm>
#include <array>

namespace onnxsmith {

void KeptNodes::keep(const Node& node, std::string_view reason) {
  // These are about the arithmetic alone.
  static constexpr std::array kAllowRoundedWeights{
      kept_for::kSchema,    kept_for::kTarget,      kept_for::kPowers,    kept_for::kLongSum,      kept_for::kOverflow,
      kept_for::kUnderflow, kept_for::kSensitivity, kept_for::kOptimizer, kept_for::kInputWeights, kept_for::kGrowth};
  if (node.is_result()) return;
  Entry& entry = entries_[node.id()];
  if (entry.reason.empty()) entry.reason = reason;
  entry.is_exact = entry.is_exact || std::ranges::count(kAllowRoundedWeights, reason) == 0;
}

void KeptNodes::keep_like(const Node& node, const Node& other) {
  keep(node, reason(other));
  if (needs_exact_weights(other)) entries_[node.id()].is_exact = true;
}

}  // namespace onnxsmith
