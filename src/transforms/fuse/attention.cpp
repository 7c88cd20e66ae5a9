// Finds scaled dot-product attention that was spelled out.

#include "transforms/fuse/attention.h"

#include <algorithm>
#include <cmath>

#include "ops/operands.h"
#include "rewrite/match.h"
#include "transforms/fuse/fusion_rules.h"
#include "transforms/simplify/rules/reshaping.h"

namespace onnxsmith {
namespace attention {
namespace {

// The formula as far as it has been found, and how many nodes spell it.
struct Parts {
  const Value& unscaled(const Value& value) { return attention::unscaled(value, scale, nodes); }

  Formula formula;
  double scale = 1;
  std::int64_t nodes = 3;
};

// PyTorch gives zeros for a row that is masked whole, as Attention does.
const Node* softmax_behind(const Value& weights, Parts& parts) {
  const Node* where = sole_producer(weights, Op::Where);
  if (where == nullptr) return sole_producer(weights, Op::Softmax);
  const Node* test = sole_producer(where->input(0), Op::IsNaN);
  const Value& raw = where->input(2);
  if (test == nullptr || &test->input(0) != &raw || raw.uses().size() != 2 || scalar_in(&where->input(1)) != 0)
    return nullptr;
  parts.nodes += 2;
  parts.formula.guards_against_nan = true;
  return raw.producer_if(Op::Softmax);
}

// Goes back through the masks, such as a bias for positions and one for padding, to the product.
std::optional<Parts> with_scores(const Value& scores, Parts parts, int masks_left = 2) {
  if (const Node* sum = sole_producer(scores, Op::Add)) {
    ++parts.nodes;
    parts.formula.masks.push_back(nullptr);
    for (size_t slot = 0; slot < 2 && masks_left > 0; ++slot) {
      if (sum->input(1 - slot).shape() == nullptr) continue;
      parts.formula.masks.back() = &sum->input(1 - slot);
      if (std::optional<Parts> found = with_scores(sum->input(slot), parts, masks_left - 1)) return found;
    }
    return std::nullopt;
  }
  const Node* product = sole_producer(parts.unscaled(scores), Op::MatMul);
  if (product == nullptr || product->input(0).rank() != 4 || product->input(1).rank() != 4) return std::nullopt;
  // Without a mask, a guard against NaN can only be meant for other NaNs.
  if (parts.formula.guards_against_nan && parts.formula.masks.empty()) return std::nullopt;
  parts.formula.query = &parts.unscaled(product->input(0));
  parts.formula.keys = &parts.unscaled(product->input(1));
  return parts;
}

std::optional<Parts> parts_of(const Node& root) {
  Parts parts{{.are_keys_turned = true, .values = &root.input(1)}};
  const Node* softmax = softmax_behind(root.input(0), parts);
  if (softmax == nullptr || root.input(1).rank() != 4 || softmax->input(0).rank() != 4 ||
      normal_axis(softmax->integer("axis", root.graph().opset() < 13 ? 1 : -1), 4) != 3)
    return std::nullopt;
  return with_scores(softmax->input(0), parts);
}

// The value whose heads this one repeats, each several times in a row, and how often.
std::pair<const Value*, std::int64_t> without_repeats(const Value& value) {
  const Node* merge = value.producer_if(Op::Reshape);
  const Node* repeat = merge != nullptr ? merge->input(0).producer_if(Op::Expand) : nullptr;
  const Node* split = repeat != nullptr ? repeat->input(0).producer() : nullptr;
  if (split == nullptr || !only_reshapes(*split) || split->input(0).rank() != 4 || repeat->output().rank() != 5)
    return {&value, 1};
  const Value& source = split->input(0);
  const std::int64_t times = size_of(repeat->output(), 2).constant().value_or(0);
  const auto with_repeats = [&](std::int64_t count) {
    Shape shape = *source.shape();
    shape.insert(shape.begin() + 2, count);
    return shape;
  };
  const bool repeats_heads =
      times > 0 && split->output().shape() != nullptr && *split->output().shape() == with_repeats(1) &&
      *repeat->output().shape() == with_repeats(times) && size_of(value, kBatch) == size_of(source, kBatch) &&
      size_of(value, kHeads) == size_of(source, kHeads) * times && size_of(value, kWidth) == size_of(source, kWidth);
  return repeats_heads ? std::pair(&source, times) : std::pair(&value, std::int64_t{1});
}

// Whether broadcasting may not have made the scores larger.
bool fits_scores(const Value& mask, const Shape& scores) {
  const Shape& shape = *mask.shape();
  for (size_t i = 1; i <= std::min(shape.size(), scores.size()); ++i) {
    const Dim& own = shape[shape.size() - i];
    const Dim& wanted = scores[scores.size() - i];
    if (own != 1 && !provably_at_most(own, wanted) && !provably_different(wanted, 1)) return false;
  }
  return shape.size() <= scores.size();
}

// Goes back through the Transpose of the keys, and the repeats of heads that keys and values share.
void take_plain_keys(Parts& parts) {
  Formula& formula = parts.formula;
  const Node* turn = formula.keys->producer_if(Op::Transpose);
  const Ints* order = turn != nullptr ? turn->integers("perm") : nullptr;
  if (order == nullptr || *order != Ints{0, 1, 3, 2} || turn->input(0).rank() != 4) return;
  formula.keys = &parts.unscaled(turn->input(0));
  formula.are_keys_turned = false;
  ++parts.nodes;
  const auto [shared_keys, times] = without_repeats(*formula.keys);
  if (const auto [shared_values, value_times] = without_repeats(*formula.values); value_times == times && times > 1) {
    formula.keys = shared_keys;
    formula.values = shared_values;
    parts.nodes += 6;
  }
}

Outcome fuse_attention(const Node& root, Rewriter& rw) {
  std::optional<Parts> parts = parts_of(root);
  // A mask in 16 bits is too small to swallow the scores, so that rows which it covers whole would change.
  if (!parts || root.output().dtype() != DType::float32) return Outcome::no_match;
  Formula& formula = parts->formula;
  const Value& query = *formula.query;
  for (const size_t axis : {kBatch, kHeads}) {
    if (!provably_equal(size_of(query, axis), size_of(*formula.keys, axis)) ||
        !provably_equal(size_of(query, axis), size_of(*formula.values, axis)))
      return rw.decline("the batch or the heads may be broadcast");
  }
  const auto is_empty = [](const Value* operand) { return std::ranges::count(*operand->shape(), Dim(0)) > 0; };
  if (std::ranges::any_of(std::array{&query, formula.keys, formula.values}, is_empty))
    return rw.decline("an operand is empty");
  take_plain_keys(*parts);
  formula.scale = static_cast<float>(parts->scale);
  if (!std::isnormal(formula.scale) || formula.scale < 0) return rw.decline("the scale is no positive number");
  const Shape scores{size_of(query, kBatch), size_of(query, kHeads), size_of(query, kLength),
                     size_of(*formula.keys, formula.are_keys_turned ? 3 : 2)};
  if (!std::ranges::all_of(formula.masks, [&](const Value* mask) { return fits_scores(*mask, scores); }))
    return rw.decline("the mask may be larger than the scores");
  return fuse_into(
      root, rw, Op::Attention, parts->nodes - 1, [&]() -> const Value& { return emit_standard(formula, rw); },
      [&] { return replace_by_runtime_operator(root, formula, rw); });
}

Outcome apply(const Node& root, Rewriter& rw) {
  switch (root.op) {
    case Op::MatMul: return fuse_attention(root, rw);
    case Op::Reshape: return take_in_head_layout(root, rw);
    case Op::Attention: return take_in_scales_or_cache(root, rw);
    default: return take_in_key_layout(root, rw);
  }
}

}  // namespace

const Value& unscaled(const Value& value, double& scale, std::int64_t& nodes) {
  const Value* inner = &value;
  while (const Node* node = sole_producer(*inner)) {
    const auto operands = node->op == Op::Mul || node->op == Op::Div ? constant_operand(*node) : std::nullopt;
    const std::optional<double> number = operands ? scalar_in(&operands->constant) : std::nullopt;
    if (!number || operands->variable.rank() != 4) break;
    scale *= node->op == Op::Mul ? *number : 1 / *number;
    inner = &operands->variable;
    ++nodes;
  }
  return *inner;
}

}  // namespace attention

std::vector<Rule> attention_rules() {
  return {{{.name = "fuse-attention",
            .summary = "scaled dot-product attention becomes Attention (opset 23), or MultiHeadAttention for a target",
            .fidelity = Fidelity::rounding,
            .refuses_empty_operands = true},
           {Op::MatMul, Op::Reshape, Op::Attention, Op::Other},
           attention::apply}};
}

}  // namespace onnxsmith
