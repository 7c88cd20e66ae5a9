// Normalizations that were spelled out.

#include <algorithm>

#include "ops/schema.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"
#include "tensor/strides.h"

namespace onnxsmith {
namespace {

// The v of Sqrt(v), or with `inverse` of 1 / Sqrt(v) in any of its spellings.
const Value* radicand_of(const Value& value, bool inverse, Pattern& pattern) {
  const Node* node = value.producer();
  const Op op = node != nullptr ? node->op : Op::Other;
  if ((op == Op::Sqrt && !inverse) || (op == Op::Pow && scalar_in(&node->input(1)) == (inverse ? -0.5 : 0.5))) {
    return &pattern.take(&value, op)->input(0);
  }
  const bool inverts = op == Op::Reciprocal || (op == Op::Div && scalar_in(&node->input(0)) == 1);
  return inverse && inverts ? radicand_of(*pattern.take(&value, op)->inputs().back(), false, pattern) : nullptr;
}

bool is_square_of(const Value& value, const Value& x, Pattern& pattern) {
  if (const Node* power = pattern.take(&value, Op::Pow))
    return &power->input(0) == &x && scalar_in(&power->input(1)) == 2;
  const Node* product = pattern.take(&value, Op::Mul);
  return product != nullptr && &product->input(0) == &x && &product->input(1) == &x;
}

// x / Sqrt(ReduceMean(x^2) + epsilon)
struct RootMeanSquare {
  const Value* x;
  Ints axes;
  double epsilon;
  Pattern pattern;
};

std::optional<RootMeanSquare> match_root_mean_square(const Node& root) {
  for (size_t slot = 0; slot < (root.op == Op::Mul ? 2U : 1U); ++slot) {
    Pattern pattern(root);
    const Value& x = root.input(slot);
    const Node* sum = pattern.take(radicand_of(root.input(1 - slot), root.op == Op::Mul, pattern), Op::Add);
    const auto operands = sum != nullptr ? constant_operand(*sum) : std::nullopt;
    const Node* mean =
        operands && scalar_in(&operands->constant) ? pattern.take(&operands->variable, Op::ReduceMean) : nullptr;
    if (mean == nullptr || mean->integer("keepdims", 1) == 0 || !is_square_of(mean->input(0), x, pattern)) continue;
    if (const std::optional<Ints> axes = reduced_axes(*mean); axes && !axes->empty()) {
      return RootMeanSquare{&x, *axes, *scalar_in(&operands->constant), pattern};
    }
  }
  return std::nullopt;
}

// The x of x - ReduceMean(x).
const Value* uncentred(const Value& value, const Ints& axes, Pattern& pattern) {
  const Node* difference = pattern.take(&value, Op::Sub);
  const Node* mean = difference != nullptr ? pattern.take(&difference->input(1), Op::ReduceMean) : nullptr;
  const bool matches = mean != nullptr && &mean->input(0) == &difference->input(0) &&
                       mean->integer("keepdims", 1) != 0 && reduced_axes(*mean) == axes;
  return matches ? &difference->input(0) : nullptr;
}

// The scale starts as ones; fold-into-normalization then takes in the scale and the bias that follow.
Outcome fuse(Op op, const Node& root, const RootMeanSquare& found, Rewriter& rw) {
  const Value& x = *found.x;
  // The operators compute in float32, which would lose the digits of a double.
  if (x.dtype() != DType::float32 && !is_half(x.dtype())) return Outcome::no_match;
  const std::int64_t axis = found.axes.front();
  if (axis + std::ssize(found.axes) != x.rank()) return rw.decline("the axes are not the last ones");
  const std::optional<Ints> shape = to_ints(std::span(*x.shape()).subspan(axis));
  constexpr std::uint64_t kLargestScale = 1 << 16;
  const std::uint64_t count = shape ? element_count(*shape).value_or(0) : 0;
  if (count == 0 || count > kLargestScale) return rw.decline("the normalized shape is dynamic or large");
  if (!found.pattern.is_self_contained()) return rw.decline("an intermediate value is used elsewhere");
  if (x.rank() != root.output().rank()) return rw.decline("a constant may broadcast x");
  if (find_schema(op, rw.opset()) == nullptr) {
    const Node* next = root.output().sole_reader();
    const bool scales = next != nullptr && next->op == Op::Mul && constant_operand(*next);
    const Node* last = scales && op == Op::LayerNormalization ? next->output().sole_reader() : nullptr;
    return rw.decline_for_opset(op, found.pattern.size() - 1 + (scales ? 1 : 0) +
                                        (last != nullptr && last->op == Op::Add && constant_operand(*last) ? 1 : 0));
  }
  const Value& ones = rw.constant(Tensor::from_doubles(x.dtype(), *shape, std::vector<double>(count, 1)), "scale");
  return rw.replace(
      root, rw.emit(op, {&x, &ones}, {{"axis", axis - *x.rank()}, {"epsilon", static_cast<float>(found.epsilon)}}));
}

Outcome fuse_layer_normalization(const Node& root, Rewriter& rw) {
  std::optional<RootMeanSquare> found = match_root_mean_square(root);
  if (found) found->x = uncentred(*found->x, found->axes, found->pattern);
  return found && found->x != nullptr ? fuse(Op::LayerNormalization, root, *found, rw) : Outcome::no_match;
}

Outcome fuse_rms_normalization(const Node& root, Rewriter& rw) {
  const std::optional<RootMeanSquare> found = match_root_mean_square(root);
  if (!found) return Outcome::no_match;
  Pattern centred = found->pattern;
  if (uncentred(*found->x, found->axes, centred) != nullptr && centred.is_self_contained()) return Outcome::no_match;
  return fuse(Op::RMSNormalization, root, *found, rw);
}

// Norm(x, s, b) * c -> Norm(x, s * c, b * c), and LayerNormalization(x, s, b) + c -> LayerNormalization(x, s, b + c).
Outcome fold_into_normalization(const Node& node, Rewriter& rw) {
  const auto operands = constant_operand(node);
  const Node* norm = operands ? sole_producer(operands->variable, Op::LayerNormalization) : nullptr;
  if (operands && norm == nullptr && node.op == Op::Mul) norm = sole_producer(operands->variable, Op::RMSNormalization);
  if (norm == nullptr || norm->outputs().size() != 1 || &norm->output() != &operands->variable)
    return Outcome::no_match;
  const Tensor* scale = norm->input(1).constant();
  const Tensor* bias = norm->optional_input(2) != nullptr ? norm->input(2).constant() : nullptr;
  if (scale == nullptr || (norm->optional_input(2) != nullptr && (bias == nullptr || bias->shape() != scale->shape())))
    return Outcome::no_match;

  const Tensor& constant = *operands->constant.constant();
  if (!is_float(constant.dtype()) || !is_float(scale->dtype()) || (bias != nullptr && !is_float(bias->dtype())))
    return Outcome::no_match;
  Ints padded = scale->shape();
  padded.insert(padded.begin(), std::max(constant.rank(), scale->rank()) - scale->rank(), 1);
  const std::optional<Strides> view = Strides::row_major(constant.shape()).broadcast_to(padded);
  if (!view || !broadcasts_into(operands->constant, operands->variable))
    return rw.decline("the constant varies off the normalized axes");
  std::vector<double> scales = scale->doubles();
  std::vector<double> biases = bias != nullptr ? bias->doubles() : std::vector<double>(scales.size());
  const std::vector<double> numbers = constant.doubles();
  for (size_t i = 0; i < scales.size(); ++i) {
    const double number = numbers[view->position(static_cast<std::int64_t>(i))];
    if (node.op == Op::Mul) scales[i] *= number;
    biases[i] = node.op == Op::Mul ? biases[i] * number : biases[i] + number;
  }
  if (!stay_finite(scales, scale->dtype()) || !stay_finite(biases, scale->dtype()))
    return rw.decline("the folded constants would not be finite");
  const auto stored = [&](const std::vector<double>& elements) {
    return &rw.constant(Tensor::from_doubles(scale->dtype(), scale->shape(), elements), operands->constant.name());
  };
  const Value* new_scale = node.op == Op::Mul ? stored(scales) : &norm->input(1);
  return rw.replace(node, rw.emit_like(*norm, {&norm->input(0), new_scale,
                                               bias != nullptr || node.op == Op::Add ? stored(biases) : nullptr}));
}

}  // namespace

std::vector<Rule> normalization_rules() {
  return {
      {{"fuse-layer-normalization", "the mean and variance formula becomes LayerNormalization (opset 17)",
        Fidelity::rounding},
       {Op::Div, Op::Mul},
       fuse_layer_normalization},
      {{"fuse-rms-normalization", "the root-mean-square formula becomes RMSNormalization (opset 23)",
        Fidelity::rounding},
       {Op::Div, Op::Mul},
       fuse_rms_normalization},
      {{"fold-into-normalization", "a scale or a bias after a LayerNormalization or RMSNormalization goes into it",
        Fidelity::rounding},
       {Op::Mul, Op::Add},
       fold_into_normalization},
  };
}

}  // namespace onnxsmith
