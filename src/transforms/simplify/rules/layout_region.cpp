#include "transforms/simplify/rules/layout_region.h"

#include <algorithm>
#include <set>

#include "ops/schema.h"
#include "ops/slice.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "tensor/movement.h"

namespace onnxsmith {
namespace {

constexpr size_t kMostNodes = 256;
constexpr size_t kMostNeighbours = 64;
// A larger constant that others read too would be stored twice.
constexpr std::uint64_t kLargestCopiedConstant = 1 << 12;
constexpr int kImpossible = 1 << 16;

// The inputs that carry the layout. Operands of one element read the same in any.
std::vector<const Value*> laid_out_inputs(const Node& node) {
  if (!is_broadcasting(node.op) && node.op != Op::Concat) return {&node.input(0)};
  std::vector<const Value*> inputs(node.inputs().begin(), node.inputs().end());
  if (node.op != Op::Concat)
    std::erase_if(inputs, [](const Value* input) {
      return input->shape() != nullptr && *input->shape() == Shape(input->shape()->size(), 1);
    });
  return inputs;
}

std::optional<Ints> static_pads(const Node& node) {
  const std::optional<Shape> pads = pads_of(node);
  return pads ? to_ints(*pads) : std::nullopt;
}

}  // namespace

Ints inverse_of(const Ints& perm) {
  Ints inverse(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = static_cast<std::int64_t>(axis);
  return inverse;
}

const Value& emit_transposed(Rewriter& rw, const Value& x, const Ints& perm) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): values live in the model, never in a temporary
  if (std::ranges::is_sorted(perm)) return x;
  const Node* inner = x.producer_if(Op::Transpose);
  const std::optional<Ints> first = inner != nullptr ? permutation_of(*inner) : std::nullopt;
  const Ints both = first && first->size() == perm.size() ? permuted(*first, perm) : perm;
  const Value& source = first && first->size() == perm.size() ? inner->input(0) : x;
  return std::ranges::is_sorted(both) ? source : rw.emit(Op::Transpose, {&source}, {{"perm", both}});
}

bool follows_layout(const Node& node, size_t rank) {
  if (node.op == Op::Other || node.inputs().size() > kMostNeighbours || node.optional_output(0) == nullptr ||
      node.output().rank() != rank)
    return false;
  if (is_elementwise(node.op)) return true;
  if (is_reduction(node.op)) return node.integer("keepdims", 1) != 0 && !reduced_axes(node).value_or(Ints()).empty();
  switch (node.op) {
    case Op::Concat:
    case Op::Split: return axis_of(node, 0).has_value();
    case Op::Softmax:
    case Op::LogSoftmax: return node.schema->since_version >= 13 && axis_of(node, -1);
    // The other modes have kernels for some axes only.
    case Op::Pad: return node.text("mode", "constant") == "constant" && static_pads(node);
    case Op::Slice: return sliced_axes(node).has_value();
    default: return false;
  }
}

LayoutRegion::LayoutRegion(const Node& transpose, Ints perm, bool spreads)
    : graph_(transpose.graph()), perm_(std::move(perm)), inverse_(inverse_of(perm_)) {
  std::vector<const Node*> pending;
  const auto reach = [&](const Node* node) {
    if (node == nullptr || &node->graph() != &graph_ || holds(node) || nodes_.size() >= kMostNodes ||
        !follows_layout(*node, perm_.size()))
      return;
    if (std::ranges::any_of(node->outputs(),
                            [](const Value* output) { return output->uses().size() > kMostNeighbours; }))
      return;
    nodes_[node->id()] = node;
    pending.push_back(node);
  };
  const auto reach_readers = [&](const Value& value) {
    for (const Use& use : std::span(value.uses()).first(std::min(value.uses().size(), kMostNeighbours)))
      reach(use.node);
  };
  reach(transpose.input(0).producer());
  for (size_t i = 0; i < pending.size(); ++i) {
    const Node& node = *pending[i];
    for (const Value* input : laid_out_inputs(node)) {
      if (spreads || input->has_one_use()) reach(input->producer());
      if (spreads && input->producer_if(Op::Transpose) != nullptr) reach_readers(*input);
    }
    for (size_t slot = 0; spreads && slot < node.outputs().size(); ++slot) reach_readers(node.output(slot));
  }
}

bool LayoutRegion::is_exit(const Node& reader) const {
  return reader.op == Op::Transpose && &reader.graph() == &graph_ && permutation_of(reader);
}

int LayoutRegion::cost_of_operand(const Value& value) const {
  const bool serves_only_region = value.uses().size() <= kMostNodes &&
                                  std::ranges::all_of(value.uses(), [&](const Use& use) { return holds(use.node); });
  if (const Tensor* tensor = value.constant()) {
    return byte_width(tensor->dtype()) > 0 && (serves_only_region || tensor->byte_size() <= kLargestCopiedConstant)
               ? 0
               : kImpossible;
  }
  if (value.rank() != perm_.size()) return kImpossible;
  const Node* transpose = value.producer_if(Op::Transpose);
  const std::optional<Ints> first = transpose != nullptr ? permutation_of(*transpose) : std::nullopt;
  if (!first) return 1;
  // One that leaves the region and comes back would be counted twice.
  if (holds(transpose->input(0).producer())) return kImpossible;
  return (*first == inverse_ ? 0 : 1) - (serves_only_region ? 1 : 0);
}

int LayoutRegion::change_in_transposes() const {
  int change = 0;
  std::set<std::uint32_t> counted;
  for (const auto& [id, node] : nodes_) {
    for (const Value* input : laid_out_inputs(*node)) {
      if (!holds(input->producer()) && counted.insert(input->id()).second) change += cost_of_operand(*input);
      if (change >= kImpossible / 2) return change;
    }
    for (const Value* output : node->outputs()) {
      bool is_needed_as_it_was = false;
      for (const Use& use : output->uses()) {
        const std::vector<const Value*> carried =
            holds(use.node) ? laid_out_inputs(*use.node) : std::vector<const Value*>();
        if (holds(use.node) && std::ranges::count(carried, output) == 0) return kImpossible;
        if (is_exit(*use.node)) change -= permutation_of(*use.node) == perm_ ? 1 : 0;
        is_needed_as_it_was = is_needed_as_it_was || !(holds(use.node) || is_exit(*use.node));
      }
      change += is_needed_as_it_was ? 1 : 0;
    }
  }
  return change;
}

const Value* LayoutRegion::turned(const Value& value, Rewriter& rw) {
  if (const auto known = turned_.find(value.id()); known != turned_.end()) return known->second;
  if (holds(value.producer())) {
    const Operands results = rebuild(*value.producer(), rw);
    for (size_t slot = 0; slot < results.size(); ++slot) turned_[value.producer()->output(slot).id()] = results[slot];
    return turned_[value.id()];
  }
  const Tensor* tensor = value.constant();
  if (tensor == nullptr) return turned_[value.id()] = &emit_transposed(rw, value, perm_);
  Ints shape = tensor->shape();
  shape.insert(shape.begin(), perm_.size() - shape.size(), 1);
  return turned_[value.id()] = &rw.constant(picked(*tensor, Strides::row_major(shape).permuted(perm_)), value.name());
}

Operands LayoutRegion::rebuild(const Node& node, Rewriter& rw) {
  Operands inputs = operands_of(node);
  const std::vector<const Value*> carried = laid_out_inputs(node);
  const bool carries_all = is_broadcasting(node.op) || node.op == Op::Concat;
  for (size_t slot = 0; slot < (carries_all ? inputs.size() : 1); ++slot) {
    if (std::ranges::count(carried, inputs[slot]) > 0) inputs[slot] = turned(*inputs[slot], rw);
  }
  if (is_reduction(node.op)) return {&emit_with_axes(rw, node.op, *inputs[0], permuted(inverse_, *reduced_axes(node)))};
  switch (node.op) {
    case Op::Concat: return {&rw.emit_like(node, inputs, {{"axis", inverse_[*axis_of(node, 0)]}})};
    case Op::Softmax:
    case Op::LogSoftmax: return {&rw.emit_like(node, inputs, {{"axis", inverse_[*axis_of(node, -1)]}})};
    case Op::Split: {
      std::vector<Attribute> attributes = node.attributes;
      std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "axis"; });
      attributes.emplace_back("axis", inverse_[*axis_of(node, 0)]);
      const Node& split = rw.emit_node(Op::Split, inputs, std::move(attributes), node.outputs().size());
      return {split.outputs().begin(), split.outputs().end()};
    }
    case Op::Pad: {
      Ints both = perm_;
      for (const std::int64_t axis : perm_) both.push_back(axis + std::ssize(perm_));
      return {&emit_pad_like(rw, node, *inputs[0], permuted(*static_pads(node), both))};
    }
    case Op::Slice: {
      Ints axes;
      const auto slices = sliced_axes(node);
      for (const SlicedAxis& slice : *slices) axes.push_back(inverse_[slice.axis]);
      if (inputs.size() == 1) return {&rw.emit_like(node, inputs, {{"axes", axes}})};
      inputs.resize(std::max<size_t>(inputs.size(), 4));
      inputs[3] = &rw.constant(
          Tensor::from_ints(inputs[1]->dtype() == DType::int32 ? DType::int32 : DType::int64, {std::ssize(axes)}, axes),
          "axes");
      return {&rw.emit_like(node, inputs)};
    }
    default: return {&rw.emit_like(node, inputs)};
  }
}

Outcome LayoutRegion::rewrite(Rewriter& rw) {
  Operands values;
  Operands replacements;
  for (const auto& [id, node] : nodes_) {
    for (const Value* output : node->outputs()) {
      bool is_needed_as_it_was = false;
      for (const Use& use : std::vector<Use>(output->uses())) {
        is_needed_as_it_was = is_needed_as_it_was || !(holds(use.node) || is_exit(*use.node));
        if (!is_exit(*use.node)) continue;
        values.push_back(&use.node->output());
        replacements.push_back(
            &emit_transposed(rw, *turned(*output, rw), permuted(inverse_, *permutation_of(*use.node))));
      }
      if (!is_needed_as_it_was) continue;
      values.push_back(output);
      replacements.push_back(&emit_transposed(rw, *turned(*output, rw), inverse_));
    }
  }
  return rw.replace_values(values, replacements);
}

}  // namespace onnxsmith
