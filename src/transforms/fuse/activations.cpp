// Activations that were spelled out.

#include <cmath>
#include <numbers>

#include "ops/schema.h"
#include "rewrite/emit.h"
#include "rewrite/formula.h"
#include "rewrite/match.h"
#include "transforms/fuse/fusion_rules.h"

namespace onnxsmith {
namespace {

using namespace formula;

// Runtimes have the gated operators for no wider type.
bool has_kernels(const Node& root) { return root.output().dtype() == DType::float32 || is_half(root.output().dtype()); }

// Null if what was found may be replaced by an `op` of x.
std::optional<Outcome> obstacle_to(Op op, const Node& root, const Value& x, const Match& found, Rewriter& rw) {
  if (!found.is_self_contained()) return rw.decline("an intermediate value is used elsewhere");
  // A constant of shape [1,1,1] holds one number and can still raise the result's rank.
  const bool keeps_rank = x.rank() ? x.rank() == root.output().rank() : found.has_only_scalar_constants();
  if (!keeps_rank) return rw.decline("a constant may broadcast x");
  if (find_schema(op, rw.opset()) == nullptr) return rw.decline_for_opset(op, found.node_count() - 1);
  return std::nullopt;
}

Outcome fuse(Op op, const Node& root, const Value& x, const Match& found, Rewriter& rw,
             std::vector<Attribute> attributes = {}) {
  if (const std::optional<Outcome> obstacle = obstacle_to(op, root, x, found, rw)) return *obstacle;
  return rw.replace(root, rw.emit(op, {&x}, std::move(attributes)));
}

// 0.5 * x * (1 + Erf(x / sqrt(2))) -> Gelu(x), and likewise for the approximation by Tanh.
Outcome fuse_gelu(const Node& root, Rewriter& rw) {
  static const double slope = std::sqrt(2 / std::numbers::pi);
  static const Capture x;
  static const Pattern exact = Erf(cubic(x, {0, 1 / std::numbers::sqrt2}));
  static const Capture approximate(Tanh(cubic(x, {0, slope, 0, slope * 0.044715})));
  static const Pattern gelu = product(exactly(0.5), {x, Add(either({exact, approximate}), exactly(1))});

  const std::optional<Match> found = has_kernels(root) ? gelu.match(root) : std::nullopt;
  if (!found) return Outcome::no_match;
  std::vector<Attribute> attributes;
  if (found->find(approximate) != nullptr) attributes.emplace_back("approximate", std::string("tanh"));
  return fuse(Op::Gelu, root, (*found)[x], *found, rw, std::move(attributes));
}

bool clips_to_six(const Node& clip, const Match& /*match*/) {
  const std::optional<ClipBounds> bounds = clip_bounds(clip);
  return bounds && bounds->low == 0 && bounds->high == 6;
}

// Clip(x + 3, 0, 6) / 6 -> HardSigmoid(x), also where the division comes after a product with something else.
Outcome fuse_hard_sigmoid(const Node& root, Rewriter& rw) {
  static const Capture x;
  static const Capture other;
  static const Pattern ramp = where(Clip(Add(x, exactly(3))), clips_to_six);
  static const Pattern hard_sigmoid =
      either({product(roughly(1.0 / 6), {ramp}), product(roughly(1.0 / 6), {ramp, other})});

  const std::optional<Match> found = has_kernels(root) ? hard_sigmoid.match(root) : std::nullopt;
  if (!found) return Outcome::no_match;
  if (const std::optional<Outcome> obstacle = obstacle_to(Op::HardSigmoid, root, (*found)[x], *found, rw))
    return *obstacle;
  const Value& gate = rw.emit(Op::HardSigmoid, {found->find(x)}, {{"alpha", 1.0F / 6}});
  if (found->find(other) == nullptr) return rw.replace(root, gate);
  return rw.replace(root, rw.emit(Op::Mul, {found->find(other), &gate}));
}

bool has_slope_of_a_sixth(const Node& ramp, const Match& /*match*/) {
  return ramp.real("beta", 0.5) == 0.5 && is_near(ramp.real("alpha", 0.2F), 1.0 / 6, DType::float32);
}

// x * HardSigmoid(x) -> HardSwish(x), for a slope of 1/6.
Outcome fuse_hard_swish(const Node& root, Rewriter& rw) {
  static const Capture x;
  static const Pattern hard_swish = product(exactly(1), {x, where(HardSigmoid(x), has_slope_of_a_sixth)});

  const std::optional<Match> found = has_kernels(root) ? hard_swish.match(root) : std::nullopt;
  return found ? fuse(Op::HardSwish, root, (*found)[x], *found, rw) : Outcome::no_match;
}

// x * Tanh(Softplus(x)) -> Mish(x).
Outcome fuse_mish(const Node& root, Rewriter& rw) {
  static const Capture x;
  static const Pattern mish = product(exactly(1), {x, Tanh(Softplus(x))});

  const std::optional<Match> found = has_kernels(root) ? mish.match(root) : std::nullopt;
  return found ? fuse(Op::Mish, root, (*found)[x], *found, rw) : Outcome::no_match;
}

// Exp(x - ReduceMax(x)) / ReduceSum(Exp(x - ReduceMax(x))) -> Softmax(x), over one axis.
Outcome fuse_softmax(const Node& root, Rewriter& rw) {
  static const Capture x;
  static const Capture peak(keeping_dims(ReduceMax(x)));
  static const Capture exponential(Exp(Sub(x, peak)));
  static const Capture sum(keeping_dims(ReduceSum(exponential)));
  static const Pattern softmax = Div(exponential, sum);

  const std::optional<Match> found = softmax.match(root);
  if (!found) return Outcome::no_match;
  const std::optional<Ints> axes = reduced_axes(*(*found)[sum].producer());
  if (!axes || axes->size() != 1 || axes != reduced_axes(*(*found)[peak].producer())) return Outcome::no_match;
  if (rw.opset() < 13 && axes->front() + 1 != (*found)[x].rank())
    return rw.decline("before opset 13 Softmax takes all axes from its own on");
  return fuse(Op::Softmax, root, (*found)[x], *found, rw, {{"axis", axes->front()}});
}

}  // namespace

std::vector<Rule> activation_rules() {
  return {
      {{"fuse-gelu", "the Erf or Tanh formula becomes Gelu (opset 20)", Fidelity::rounding},
       {Op::Mul, Op::Div},
       fuse_gelu},
      {{"fuse-hard-sigmoid", "Clip(x + 3, 0, 6) / 6 becomes HardSigmoid", Fidelity::rounding},
       {Op::Mul, Op::Div},
       fuse_hard_sigmoid},
      {{"fuse-hard-swish", "x * HardSigmoid(x) becomes HardSwish (opset 14)", Fidelity::rounding},
       {Op::Mul},
       fuse_hard_swish},
      {{"fuse-mish", "x * Tanh(Softplus(x)) becomes Mish (opset 18)", Fidelity::rounding}, {Op::Mul}, fuse_mish},
      {{"fuse-softmax", "the shifted Exp over its sum becomes Softmax", Fidelity::rounding}, {Op::Div}, fuse_softmax},
  };
}

}  // namespace onnxsmith
