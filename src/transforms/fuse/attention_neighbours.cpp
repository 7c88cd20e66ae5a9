// The work around a fused attention that the operator can do itself: scaling, splitting heads and extending a cache.

#include <algorithm>
#include <cmath>

#include "ops/operands.h"
#include "rewrite/match.h"
#include "transforms/fuse/attention.h"
#include "transforms/fuse/fusion_rules.h"

namespace onnxsmith::attention {
namespace {

const Value* before_transpose(const Node* transpose, const Ints& order) {
  const Ints* given = transpose != nullptr ? transpose->integers("perm") : nullptr;
  return given != nullptr && *given == order ? &transpose->input(0) : nullptr;
}

// What a Reshape makes `split` from, if that has the shape `joined`.
const Value* before_reshape(const Value* split, const Shape& joined) {
  const Node* reshape = split != nullptr ? sole_producer(*split, Op::Reshape) : nullptr;
  return reshape != nullptr && reshape->input(0).type.shape == joined ? &reshape->input(0) : nullptr;
}

// A value as [batch, length, heads * width], if nodes that serve nothing else split its heads from that.
std::optional<Expr> before_heads_were_split(const Value& value) {
  if (value.rank() != 4 || !size_of(value, kHeads).constant()) return std::nullopt;
  const Shape joined{size_of(value, kBatch), size_of(value, kLength), size_of(value, kHeads) * size_of(value, kWidth)};
  if (const Node* rotation = sole_producer(value, Op::RotaryEmbedding)) {
    Exprs operands = input_exprs(*rotation);
    const std::optional<Expr> inner = before_heads_were_split(rotation->input(0));
    if (!inner) return std::nullopt;
    operands.front() = *inner;
    Attributes attributes = rotation->attributes;
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "num_heads"; });
    attributes.emplace_back("num_heads", *size_of(value, kHeads).constant());
    return call(Op::RotaryEmbedding, operands, attributes);
  }
  const Value* source =
      before_reshape(before_transpose(sole_producer(value, Op::Transpose), kSwapHeadsAndLength), joined);
  return source != nullptr ? std::optional<Expr>(source) : std::nullopt;
}

// The same for the query, keys and values of one projection, which were split as [batch, length, 3, heads, width].
Exprs before_packed_heads_were_split(const Node& attention) {
  const Value* packed = nullptr;
  for (std::int64_t slot = 0; slot < 3; ++slot) {
    const Node* pick = sole_producer(attention.input(slot), Op::Gather);
    if (pick == nullptr || pick->input(0).rank() != 5 || pick->input(1).rank() != 0 || axis_of(*pick, 0) != 0 ||
        scalar_in(&pick->input(1)) != slot || (slot > 0 && packed != &pick->input(0)))
      return {};
    packed = &pick->input(0);
  }
  const Shape& shape = *packed->shape();
  const std::optional<std::int64_t> width = (shape[2] * shape[4]).constant();
  if (!width || !shape[2].constant() || shape[0] != 3 || packed->uses().size() != 3) return {};
  const Value* source = before_reshape(before_transpose(packed->producer_if(Op::Transpose), {2, 0, 3, 1, 4}),
                                       {shape[1], shape[3], shape[0] * *width});
  if (source == nullptr) return {};
  return call_with_outputs(Op::Split, {source, int_list(Ints(3, *width))}, {{"axis", 2}}, 3);
}

Outcome take_in_scales(const Node& attention, Rewriter& rw) {
  double scale = attention.real("scale", 0);
  std::int64_t nodes = 0;
  Operands operands = operands_of(attention);
  for (size_t slot = 0; slot < 2; ++slot) operands[slot] = &unscaled(*operands[slot], scale, nodes);
  const auto rounded = static_cast<float>(scale);
  if (nodes == 0 || !std::isnormal(rounded) || rounded < 0) return Outcome::no_match;
  return rw.replace(attention, rw.emit_like(attention, operands, {{"scale", rounded}}));
}

// The Concat that makes an output of the graph from the earlier positions and the new ones.
const Node* cache_update_of(const Value& present) {
  const Node* concat = present.producer_if(Op::Concat);
  if (concat == nullptr || concat->inputs().size() != 2 || axis_of(*concat, 0) != kLength || !present.is_output())
    return nullptr;
  const auto fits = [&](const Value* part) {
    return part->rank() == 4 && std::ranges::all_of(std::array{kBatch, kHeads, kWidth}, [&](Axis axis) {
             return size_of(*part, axis) == size_of(present, axis);
           });
  };
  return std::ranges::all_of(concat->inputs(), fits) ? concat : nullptr;
}

Outcome take_in_cache(const Node& attention, Rewriter& rw) {
  const std::array updates{cache_update_of(attention.input(1)), cache_update_of(attention.input(2))};
  if (updates[0] == nullptr || updates[1] == nullptr || updates[0] == updates[1]) return Outcome::no_match;
  // ONNX Runtime would copy the cache once for each head of the query.
  if (size_of(attention.input(0), kHeads) != size_of(attention.input(1), kHeads)) return Outcome::no_match;
  Operands replaced{&attention.output(), &attention.input(1), &attention.input(2)};
  // The mask is often cut to the length of the cache, which must then come from before the attention.
  std::vector<const Node*> measurers;
  for (const Node* update : updates) {
    for (const Use& use : update->output().uses()) {
      const bool is_local = &use.node->graph() == &attention.graph();
      if (is_local && use.node->op == Op::Shape) {
        measurers.push_back(use.node);
      } else if (!is_local || !(use.node->is_result() || (use.node == &attention && use.slot != 0 && use.slot != 3))) {
        return Outcome::no_match;
      }
    }
  }
  // The new part may not be empty, which it cannot be if it is as long as the query.
  for (const Node* update : updates) {
    if (size_of(update->input(1), kLength) != size_of(attention.input(0), kLength)) return Outcome::no_match;
  }
  const Node& fused = rw.emit_node(Op::Attention,
                                   {&attention.input(0), &updates[0]->input(1), &updates[1]->input(1),
                                    attention.optional_input(3), &updates[0]->input(0), &updates[1]->input(0)},
                                   attention.attributes, 3);
  Operands replacements(fused.outputs().begin(), fused.outputs().end());
  for (const Node* measurer : measurers) {
    const Node& update = *measurer->input(0).producer();
    Exprs dims = dims_of(update.input(0), 0, 4);
    dims[kLength] = dims[kLength] + dim_from_source(update.input(1), kLength);
    replaced.push_back(&measurer->output());
    replacements.push_back(slice(sizes(dims), 0, measurer->integer("start", 0), measurer->integer("end", 4)).emit(rw));
  }
  return rw.replace_values(replaced, replacements);
}

}  // namespace

Outcome take_in_head_layout(const Node& join, Rewriter& rw) {
  const Value* result = before_transpose(sole_producer(join.input(0), Op::Transpose), kSwapHeadsAndLength);
  const Node* attention = result != nullptr ? sole_producer(*result, Op::Attention) : nullptr;
  if (attention == nullptr || attention->optional_output(0) != result || result->rank() != 4 ||
      join.output().rank() != 3 || size_of(join.output(), 0) != size_of(*result, kBatch) ||
      size_of(join.output(), 1) != size_of(*result, kLength))
    return Outcome::no_match;
  Exprs joined = before_packed_heads_were_split(*attention);
  while (joined.size() < 3) {
    const std::optional<Expr> next = before_heads_were_split(attention->input(joined.size()));
    if (!next) return Outcome::no_match;
    joined.push_back(*next);
  }
  Operands operands = operands_of(*attention);
  for (size_t slot = 0; slot < 3; ++slot) operands[slot] = joined[slot].emit(rw);
  Attributes attributes = attention->attributes;
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name.ends_with("num_heads"); });
  attributes.emplace_back("q_num_heads", *size_of(attention->input(0), kHeads).constant());
  attributes.emplace_back("kv_num_heads", *size_of(attention->input(1), kHeads).constant());
  const Node& fused = rw.emit_node(Op::Attention, operands, attributes, attention->outputs().size());
  Operands replaced(attention->outputs().begin(), attention->outputs().end());
  replaced.front() = &join.output();
  return rw.replace_values(replaced, {fused.outputs().begin(), fused.outputs().end()});
}

Outcome take_in_scales_or_cache(const Node& attention, Rewriter& rw) {
  // Causal masks and windows count from the end of the cache.
  const bool is_plain =
      attention.attributes.size() == 1 && attention.attribute("scale") != nullptr && attention.outputs().size() == 1 &&
      attention.inputs().size() <= 4 &&
      std::ranges::all_of(std::array{0, 1, 2}, [&](int slot) { return attention.input(slot).rank() == 4; });
  if (!is_plain || attention.output().dtype() != DType::float32) return Outcome::no_match;
  const Outcome outcome = take_in_scales(attention, rw);
  return outcome == Outcome::no_match ? take_in_cache(attention, rw) : outcome;
}

Outcome take_in_key_layout(const Node& multi_head_attention, Rewriter& rw) {
  const Node& node = multi_head_attention;
  // Keys that are split into heads take no bias and no cache.
  if (rw.runtime_fusions() == RuntimeFusions::none || node.schema == nullptr ||
      node.qualified_type() != "com.microsoft.MultiHeadAttention" || node.outputs().size() != 1 ||
      node.inputs().size() > 6 || node.optional_input(1) == nullptr || node.optional_input(2) == nullptr ||
      node.optional_input(3) != nullptr)
    return Outcome::no_match;
  const std::optional<Expr> keys = before_heads_were_split(node.input(1));
  const std::optional<Expr> values = before_heads_were_split(node.input(2));
  if (!keys || !values) return Outcome::no_match;
  Operands operands = operands_of(node);
  operands[1] = keys->emit(rw);
  operands[2] = values->emit(rw);
  return rw.replace(node, rw.emit_like(node, operands));
}

}  // namespace onnxsmith::attention
