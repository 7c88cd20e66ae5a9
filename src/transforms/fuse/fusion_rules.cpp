#include "transforms/fuse/fusion_rules.h"

#include "ops/schema.h"

namespace onnxsmith {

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
