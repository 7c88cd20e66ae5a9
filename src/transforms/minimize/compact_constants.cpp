#include "transforms/minimize/compact_constants.h"

#include <algorithm>

#include "ir/sort.h"
#include "ops/schema.h"
#include "rewrite/graph_edits.h"
#include "rewrite/prune.h"
#include "tensor/identity.h"
#include "tensor/palette.h"
#include "tensor/recipes.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {
namespace {

// A few nodes and their names take about this much.
constexpr std::uint64_t kLeastSaving = 512;

class Compaction {
 public:
  Compaction(Value& weight, Inferrer& inferrer) : weight_(weight), inferrer_(inferrer) {}

  // Null where nothing is gained, and then nothing was added.
  Value* build() {
    const Tensor tensor = *weight_.constant();
    const Tensor core = allows(Op::Expand) ? without_repetition(tensor) : tensor;
    const bool expands = core.byte_size() + kLeastSaving <= tensor.byte_size();
    Value* result = narrowed(expands ? core : tensor);
    if (!expands) return result;
    return add(Op::Expand, {result != nullptr ? result : store(core), store(Tensor::list(tensor.shape()))});
  }

 private:
  bool allows(Op op) const { return opset_has(weight_.graph().opset(), op, weight_.dtype()); }

  Value* store(Tensor tensor) { return &weight_.graph().add_constant(std::move(tensor), weight_.name() + "_compact"); }

  Value* add(Op op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes = {}) {
    Node& node = add_resolved_node(weight_.graph(), op, inputs, std::move(attributes), weight_.name() + "_");
    inferrer_.infer_node(node);
    return &node.output();
  }

  Value* narrowed(const Tensor& tensor) {
    if (!allows(Op::Gather) || tensor.count() < kLeastSaving / 4) return nullptr;
    const std::optional<Palette> palette = palette_of(tensor);
    if (palette && palette->entries.byte_size() + tensor.count() + kLeastSaving <= tensor.byte_size()) {
      return add(Op::Gather, {store(palette->entries), add(Op::Cast, {store(palette->codes)}, {{"to", DType::int32}})});
    }
    if (tensor.byte_size() < 2 * kLeastSaving) return nullptr;
    const std::optional<Tensor> half = in_16_bits(tensor);
    return half ? add(Op::Cast, {store(*half)}, {{"to", tensor.dtype()}}) : nullptr;
  }

  std::optional<Tensor> in_16_bits(const Tensor& tensor) const {
    constexpr std::uint64_t kMostIntegers = 1 << 22;
    if (is_integer(tensor.dtype()) && bit_width(tensor.dtype()) > 16 && tensor.count() <= kMostIntegers) {
      std::optional<Tensor> narrow = cast_elements(tensor, DType::int16);
      return narrow && narrow->ints() == tensor.ints() ? narrow : std::nullopt;
    }
    for (const DType half : {DType::float16, DType::bfloat16}) {
      if (tensor.dtype() != DType::float32 || !opset_has(weight_.graph().opset(), Op::Cast, half)) continue;
      const Tensor restored = converted(converted(tensor, half), DType::float32);
      if (sample_hash(restored) == sample_hash(tensor) && identical(restored, tensor)) return converted(tensor, half);
    }
    return std::nullopt;
  }

  Value& weight_;
  Inferrer& inferrer_;
};

// The target judges the readers as they would be after it.
bool suits(const Constraints& constraints, const Value& computed) {
  for (const Node* node = computed.producer(); node != nullptr;
       node = node->input(node->op == Op::Gather ? 1 : 0).producer()) {
    if (std::ranges::any_of(constraints.violations(*node), &Violation::is_refusal)) return false;
  }
  return true;
}

bool is_wanted_as_constant(const Constraints& constraints, Value& weight) {
  Owned<StoredTensor> hidden = std::move(weight.stored);
  const bool is_wanted = std::ranges::any_of(weight.uses(), [&](const Use& use) {
    return std::ranges::count(constraints.violations(*use.node), &weight, &Violation::wanted_constant) > 0;
  });
  weight.stored = std::move(hidden);
  return is_wanted;
}

}  // namespace

void compact_constants(Context& context) {
  std::vector<Value*> weights;
  for_each_graph(context.model.graph(), [&](Graph& graph) {
    weights.insert(weights.end(), graph.initializers().begin(), graph.initializers().end());
  });
  for (Value* weight : weights) {
    const Tensor* tensor = weight->constant();
    if (tensor == nullptr || tensor->byte_size() < kLeastSaving || !is_arithmetic(tensor->dtype()) ||
        weight->uses().empty() || context.model.graph().opset() < 7)
      continue;
    if (!may_be_computed(*weight) || !context.journal.allows(kCompactConstants, weight->name()) ||
        (context.constraints != nullptr && is_wanted_as_constant(*context.constraints, *weight)))
      continue;
    const std::int64_t before = context.model.growth();
    Value* rebuilt = Compaction(*weight, context.inferrer).build();
    if (rebuilt == nullptr) continue;
    if (context.constraints != nullptr && !suits(*context.constraints, *rebuilt)) {
      prune(*rebuilt);
      continue;
    }
    replace_and_prune(*weight, *rebuilt);
    context.journal.record(kCompactConstants, rebuilt->name(), before - context.model.growth());
  }
  sort_nodes(context.model);
}

}  // namespace onnxsmith
