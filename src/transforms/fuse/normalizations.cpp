// Normalizations that were spelled out.

#include <algorithm>

#include "ops/schema.h"
#include "rewrite/emit.h"
#include "rewrite/formula.h"
#include "rewrite/match.h"
#include "tensor/strides.h"
#include "transforms/fuse/fusion_rules.h"

namespace onnxsmith {
namespace {

using namespace formula;

// v / Sqrt(ReduceMean(v^2) + epsilon) in any of its spellings, where v is x or, if `is_centred`, x - ReduceMean(x).
struct Normalization {
  explicit Normalization(bool is_centred) {
    const Capture centre(keeping_dims(ReduceMean(x)));
    const Capture v = is_centred ? Capture(Sub(x, centre)) : x;
    mean_square = Capture(keeping_dims(ReduceMean(either({Pow(v, exactly(2)), Mul(v, v)}))));
    const Pattern radicand = Add(mean_square, epsilon);
    const Pattern root = either({Sqrt(radicand), Pow(radicand, exactly(0.5))});
    const Pattern inverse_root = either({Pow(radicand, exactly(-0.5)), Reciprocal(root), Div(exactly(1), root)});
    pattern = where(either({Div(v, root), Mul(v, inverse_root)}),
                    [this, centre, is_centred](const Node&, const Match& found) {
                      const std::optional<Ints> axes = axes_in(found);
                      return axes && !axes->empty() && (!is_centred || axes == reduced_axes(*found[centre].producer()));
                    });
  }

  std::optional<Ints> axes_in(const Match& found) const { return reduced_axes(*found[mean_square].producer()); }

  Capture x;
  Capture epsilon{any_number()};
  Capture mean_square;
  Pattern pattern;
};

const Normalization& layer_normalization() {
  static const Normalization centred(true);
  return centred;
}

// How many of the nodes after the root fold-into-normalization would take in.
std::int64_t foldable_followers(Op op, const Node& root) {
  const Node* scale = root.output().sole_reader();
  if (scale == nullptr || scale->op != Op::Mul || !constant_operand(*scale)) return 0;
  const Node* bias = op == Op::LayerNormalization ? scale->output().sole_reader() : nullptr;
  return bias != nullptr && bias->op == Op::Add && constant_operand(*bias) ? 2 : 1;
}

// The scale starts as ones; fold-into-normalization then takes in the scale and the bias that follow.
Outcome fuse(Op op, const Node& root, const Normalization& norm, const Match& found, Rewriter& rw) {
  const Value& x = found[norm.x];
  // The operators compute in float32, which would lose the digits of a double.
  if (x.dtype() != DType::float32 && !is_half(x.dtype())) return Outcome::no_match;
  const Ints axes = *norm.axes_in(found);
  const std::int64_t axis = axes.front();
  if (axis + std::ssize(axes) != x.rank()) return rw.decline("the axes are not the last ones");
  const std::optional<Ints> shape = to_ints(std::span(*x.shape()).subspan(axis));
  constexpr std::uint64_t kLargestScale = 1 << 16;
  const std::uint64_t count = shape ? element_count(*shape).value_or(0) : 0;
  if (count == 0 || count > kLargestScale) return rw.decline("the normalized shape is dynamic or large");
  if (!found.is_self_contained()) return rw.decline("an intermediate value is used elsewhere");
  if (x.rank() != root.output().rank()) return rw.decline("a constant may broadcast x");
  if (find_schema(op, rw.opset()) == nullptr)
    return rw.decline_for_opset(op, found.node_count() - 1 + foldable_followers(op, root));
  const Value& ones = rw.constant(Tensor::from_doubles(x.dtype(), *shape, std::vector<double>(count, 1)), "scale");
  const auto epsilon = static_cast<float>(*scalar_in(found.find(norm.epsilon)));
  return rw.replace(root, rw.emit(op, {&x, &ones}, {{"axis", axis - *x.rank()}, {"epsilon", epsilon}}));
}

Outcome fuse_layer_normalization(const Node& root, Rewriter& rw) {
  const std::optional<Match> found = layer_normalization().pattern.match(root);
  return found ? fuse(Op::LayerNormalization, root, layer_normalization(), *found, rw) : Outcome::no_match;
}

Outcome fuse_rms_normalization(const Node& root, Rewriter& rw) {
  static const Normalization uncentred(false);
  const std::optional<Match> found = uncentred.pattern.match(root);
  if (!found) return Outcome::no_match;
  // This would take the second half of a LayerNormalization.
  const std::optional<Match> whole = layer_normalization().pattern.match(root);
  if (whole && whole->is_self_contained()) return Outcome::no_match;
  return fuse(Op::RMSNormalization, root, uncentred, *found, rw);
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
