#include "transforms/repair/repair_reshape.h"

#include <algorithm>

#include "ir/limits.h"
#include "ops/resolve.h"
#include "rewrite/prune.h"

namespace onnxsmith {
namespace {

constexpr int kDeepestTarget = 4;

// The inputs whose elements a value holds unchanged.
Values parts_of(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr || !is_integer(value.dtype()) || node->inputs().size() > kMaxRank) return {};
  if (node->op == Op::Concat) return node->inputs();
  const bool moves = node->op == Op::Identity || node->op == Op::Unsqueeze || node->op == Op::Cast;
  return moves ? node->inputs().first(1) : Values();
}

// How many of the constant entries of a target are below `bound`.
std::int64_t count_below(std::int64_t bound, const Value& value, int depth = 0) {
  if (const Tensor* tensor = value.constant()) {
    if (!is_integer(tensor->dtype()) || tensor->count() > kMaxRank) return 0;
    return std::ranges::count_if(tensor->ints(), [&](std::int64_t entry) { return entry < bound; });
  }
  if (depth == kDeepestTarget) return 0;
  std::int64_t count = 0;
  for (const Value* part : parts_of(value)) count += count_below(bound, *part, depth + 1);
  return count;
}

// The default of an input stays that input's, so it is mended where it is. Only Reshapes may read it, as their target.
void repair_default_target(Node& reshape, Journal& journal) {
  Value& target = reshape.input(1);
  if (!target.stored || !target.is_input() || target.dtype() != DType::int64 ||
      target.stored->tensor.count() > kMaxRank)
    return;
  Ints entries = target.stored->tensor.ints();
  const auto negative = std::ranges::min_element(entries);
  if (negative == entries.end() || *negative >= -1) return;
  const auto is_target = [](const Use& use) { return use.node->op == Op::Reshape && use.slot == 1; };
  if (std::ranges::count_if(entries, [](std::int64_t entry) { return entry < 0; }) > 1 ||
      !std::ranges::all_of(target.uses(), is_target)) {
    return journal.warn("the default target of the " + reshape.describe() +
                        " has an entry below -1, and what it means cannot be told");
  }
  *negative = -1;
  journal.perform(kFixReshapeTarget, reshape.name, [&] {
    target.stored->tensor = Tensor::from_ints(DType::int64, target.stored->tensor.shape(), entries);
  });
}

Value& mended(Value& value, Node& reshape, Inferrer& inferrer) {
  Graph& graph = reshape.graph();
  if (count_below(-1, value) == 0) return value;
  Value* result = nullptr;
  if (const Tensor* tensor = value.constant()) {
    Ints entries = tensor->ints();
    for (std::int64_t& entry : entries) entry = std::max<std::int64_t>(entry, -1);
    result = &graph.add_constant(Tensor::from_ints(tensor->dtype(), tensor->shape(), entries), value.name());
  } else {
    Node& node = *value.producer();
    std::vector<Value*> inputs = node.inputs();
    for (size_t slot = 0; slot < parts_of(value).size(); ++slot)
      inputs[slot] = &mended(*inputs[slot], reshape, inferrer);
    result = &graph.add_node(node.op, inputs, node.attributes, reshape.name + "_", &reshape).output();
  }
  if (Node* producer = result->producer()) {
    resolve_operator(*producer);
    inferrer.infer_node(*producer);
  }
  return *result;
}

}  // namespace

void repair_reshape_target(Node& node, Inferrer& inferrer, Journal& journal) {
  if (node.op != Op::Reshape) return;
  repair_default_target(node, journal);
  if (count_below(-1, node.input(1)) == 0) return;
  Value& target = node.input(1);
  if (count_below(0, target) > 1) {
    return journal.warn("the " + node.describe() +
                        " has several negative entries in its target, so what they mean cannot be told");
  }
  journal.perform(kFixReshapeTarget, node.name, [&] {
    node.set_input(1, &mended(target, node, inferrer));
    prune(target);
  });
}

}  // namespace onnxsmith
