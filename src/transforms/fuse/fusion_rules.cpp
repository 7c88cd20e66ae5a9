#include "transforms/fuse/fusion_rules.h"

#include <algorithm>

#include "ops/schema.h"

namespace onnxsmith {

Expr dim_from_source(const Value& value, size_t axis) {
  constexpr int kMostSteps = 4;
  const Dim& wanted = (*value.shape())[axis];
  const Value* source = &value;
  for (int step = 0; step < kMostSteps && source->producer() != nullptr; ++step) {
    const Value* earlier = source->producer()->optional_input(0);
    if (earlier == nullptr || earlier->shape() == nullptr) break;
    const auto place = std::ranges::find(*earlier->shape(), wanted);
    if (place == earlier->shape()->end()) break;
    source = earlier;
    axis = place - earlier->shape()->begin();
  }
  return dim_of(source, static_cast<std::int64_t>(axis));
}

Outcome fuse_into(const Node& root, Rewriter& rw, Op op, std::int64_t nodes_saved,
                  const std::function<const Value&()>& standard, const std::function<Outcome()>& runtime) {
  const bool has_choice = rw.runtime_fusions() != RuntimeFusions::none;
  if (find_schema(op, rw.opset()) == nullptr) return has_choice ? runtime() : rw.decline_for_opset(op, nodes_saved);
  const Value& fused = standard();
  if (!has_choice || rw.constraints()->violations(*fused.producer()).empty()) return rw.replace(root, fused);
  rw.start_over();
  return runtime();
}

}  // namespace onnxsmith
