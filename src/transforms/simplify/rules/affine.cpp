// A scale and a shift for each channel go into the weights and the bias of the layer before, or after.
// Weights become recipes, so they are still streamed.

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "tensor/recipes.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

using Numbers = std::vector<double>;

// y = x * scale + shift, along one axis.
struct Affine {
  const Value* x;
  Numbers scale;
  Numbers shift;
};

std::optional<Numbers> numbers_in(const Value* value, size_t count) {
  const Tensor* tensor = value != nullptr ? value->constant() : nullptr;
  return tensor != nullptr && tensor->count() == count && is_float(tensor->dtype()) ? std::optional(tensor->doubles())
                                                                                    : std::nullopt;
}

// After right-aligning, the constant may vary on `axis` alone: one of shape [C] runs along the last.
std::optional<Numbers> per_channel(const Value& constant, std::int64_t rank, std::int64_t axis, size_t channels) {
  const Ints& shape = constant.constant()->shape();
  const std::int64_t own_axis = axis - (rank - std::ssize(shape));
  if (std::ssize(shape) > rank) return std::nullopt;
  if (const std::optional<Numbers> single = numbers_in(&constant, 1)) return Numbers(channels, single->front());
  return own_axis >= 0 && shape[own_axis] == static_cast<std::int64_t>(channels) ? numbers_in(&constant, channels)
                                                                                 : std::nullopt;
}

bool is_inference_batch_normalization(const Node& node) {
  return node.op == Op::BatchNormalization && node.outputs().size() == 1 && node.integer("training_mode", 0) == 0 &&
         node.integer("spatial", 1) == 1;
}

const Value* variable_of(const Node& node) {
  if (node.op == Op::BatchNormalization) return is_inference_batch_normalization(node) ? &node.input(0) : nullptr;
  const auto operands = constant_operand(node);
  return operands ? &operands->variable : nullptr;
}

std::optional<Affine> affine_of(const Node& node, std::int64_t rank, std::int64_t axis, size_t channels) {
  Affine affine{variable_of(node), Numbers(channels, 1), Numbers(channels, 0)};
  if (node.op != Op::BatchNormalization) {
    const std::optional<Numbers> numbers = per_channel(constant_operand(node)->constant, rank, axis, channels);
    if (!numbers) return std::nullopt;
    const auto effect = [&](double number) {
      return node.op == Op::Sub ? -number : node.op == Op::Div ? 1 / number : number;
    };
    std::ranges::transform(*numbers, (node.op == Op::Mul || node.op == Op::Div ? affine.scale : affine.shift).begin(),
                           effect);
    return affine;
  }
  const auto operand = [&](size_t slot) { return numbers_in(&node.input(slot), channels); };
  const auto [scale, bias, mean, variance] = std::array{operand(1), operand(2), operand(3), operand(4)};
  if (axis != 1 || !scale || !bias || !mean || !variance) return std::nullopt;
  for (size_t i = 0; i < channels; ++i) {
    affine.scale[i] = (*scale)[i] / std::sqrt((*variance)[i] + node.real("epsilon", 1e-5F));
    affine.shift[i] = (*bias)[i] - (*mean)[i] * affine.scale[i];
  }
  return affine;
}

// Where a layer keeps what belongs to each output channel.
struct Layer {
  std::int64_t rank;  // of its output
  std::int64_t axis;
  std::int64_t channels;
  std::uint64_t run;  // of the weight's elements that share a factor
  std::int64_t groups = 1;
};

std::optional<Layer> layer_of(const Node& node) {
  const bool is_layer = node.op == Op::Conv || node.op == Op::ConvTranspose || node.op == Op::Gemm ||
                        node.op == Op::MatMul || is_inference_batch_normalization(node);
  const Tensor* weight = is_layer ? node.input(1).constant() : nullptr;
  if (weight == nullptr || !is_float(weight->dtype()) || weight->count() == 0 || weight->rank() == 0)
    return std::nullopt;
  const Ints& shape = weight->shape();
  const std::int64_t rank = std::ssize(shape);
  const std::int64_t groups = node.integer("group", 1);
  const std::int64_t output_rank = node.output().rank().value_or(0);
  if (node.op == Op::Conv && rank > 2) return Layer{rank, 1, shape[0], weight->count() / shape[0]};
  if (node.op == Op::ConvTranspose && rank > 2 && groups > 0 && shape[0] % groups == 0) {
    return Layer{rank, 1, shape[1] * groups, weight->count() / shape[0] / shape[1], groups};
  }
  if (node.op == Op::Gemm && rank == 2 && multiplies_matrices(node))
    return node.integer("transB", 0) != 0 ? Layer{2, 1, shape[0], static_cast<std::uint64_t>(shape[1])}
                                          : Layer{2, 1, shape[1], 1};
  if (node.op == Op::MatMul && rank == 2 && output_rank > 0) return Layer{output_rank, output_rank - 1, shape[1], 1};
  if (node.op == Op::BatchNormalization && rank == 1 && output_rank > 1) return Layer{output_rank, 1, shape[0], 1};
  return std::nullopt;
}

// A ConvTranspose's weight is [inputs, outputs / groups, ...], so each group of rows takes its own channels.
Numbers weight_factors(const Node& node, const Layer& layer, const Numbers& scale) {
  if (layer.groups == 1) return scale;
  const std::int64_t rows = node.input(1).constant()->shape()[0];
  const std::int64_t width = layer.channels / layer.groups;
  Numbers factors;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto first = scale.begin() + row / (rows / layer.groups) * width;
    factors.insert(factors.end(), first, first + width);
  }
  return factors;
}

// 16-bit weights have so little range that they are read and checked; for the others a bound on the factors will do.
bool scales_safely(const Tensor& weight, const Numbers& factors, std::uint64_t run) {
  if (!std::ranges::all_of(factors, [](double factor) { return std::abs(factor) < 1e15; })) return false;
  if (weight.dtype() != DType::float16) return true;
  double largest = 0;
  scaled(weight, factors, run).for_each_chunk([&](std::string_view chunk) {
    for (const double number : decode_doubles(weight.dtype(), chunk)) largest = std::max(largest, std::abs(number));
  });
  return largest > 0x1p-8 && largest < INFINITY;
}

// A scaled copy of a weight that others read would grow the file, unless they all end up with that same copy.
bool can_be_rescaled(const Value& weight, const Node& layer, const Node& affine) {
  constexpr std::uint64_t kSmall = 1024;
  constexpr size_t kMostTwins = 16;
  if (weight.has_one_use() || weight.constant()->byte_size() <= kSmall) return true;
  const auto constants_of = [](const Node& node) {
    Operands constants = operands_of(node);
    std::erase_if(constants, [](const Value* input) { return input == nullptr || input->constant() == nullptr; });
    return constants;
  };
  return weight.uses().size() <= kMostTwins && std::ranges::all_of(weight.uses(), [&](const Use& use) {
           const Node* next = use.node->op == layer.op ? use.node->output().sole_reader() : nullptr;
           return next != nullptr && next->op == affine.op && constants_of(*next) == constants_of(affine);
         });
}

Outcome fold_affine(const Node& node, Rewriter& rw) {
  const Value* x = variable_of(node);
  const Node* producer = x != nullptr ? x->producer() : nullptr;
  const std::optional<Layer> layer = producer != nullptr ? layer_of(*producer) : std::nullopt;
  // A MatMul has no bias; matmul-to-gemm gives it one where it can.
  if (!layer || (producer->op == Op::MatMul && node.op != Op::Mul && node.op != Op::Div)) return Outcome::no_match;
  if (!x->has_one_use()) return rw.decline("the layer's result is used elsewhere");
  const std::optional<Affine> affine = affine_of(node, layer->rank, layer->axis, layer->channels);
  if (!affine) return rw.decline("the constants are not one for each channel");

  const Value& weight = producer->input(1);
  const DType dtype = weight.dtype();
  const Value* old_bias = producer->optional_input(2);
  std::optional<Numbers> bias = Numbers(layer->channels, 0);
  if (old_bias != nullptr)
    bias = old_bias->constant() == nullptr ? std::nullopt : per_channel(*old_bias, 2, 1, layer->channels);
  if (!bias) return Outcome::no_match;
  for (size_t i = 0; i < bias->size(); ++i)
    (*bias)[i] = (*bias)[i] * producer->real("beta", 1) * affine->scale[i] + affine->shift[i];

  const bool rescales = affine->scale != Numbers(layer->channels, 1);
  const Numbers factors = weight_factors(*producer, *layer, affine->scale);
  if (rescales && !can_be_rescaled(weight, *producer, node))
    return rw.decline("the weight is shared, and a copy would grow the file");
  if (!stay_finite(*bias, dtype) || (rescales && !scales_safely(*weight.constant(), factors, layer->run))) {
    return rw.decline("the folded constants would leave the type's range");
  }
  Operands inputs = operands_of(*producer);
  if (rescales) inputs[1] = &rw.constant(scaled(*weight.constant(), factors, layer->run), weight.name());
  if (old_bias != nullptr || *bias != Numbers(layer->channels, 0)) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[2] = &rw.constant(Tensor::from_doubles(dtype, {layer->channels}, *bias),
                             old_bias != nullptr ? old_bias->name() : weight.name() + "_bias");
  }
  return rw.replace(node, rw.emit_like(*producer, inputs, {}, "beta"));
}

// (MatMul(x, w) + b) * c -> MatMul(x, w * c) + b * c: a linear layer that cannot be a Gemm, and a scale after it.
Outcome fold_scale_into_linear(const Node& node, Rewriter& rw) {
  const Value* sum = variable_of(node);
  const Node* add = sum != nullptr ? sole_producer(*sum, Op::Add) : nullptr;
  const Value* product = add != nullptr ? variable_of(*add) : nullptr;
  const Node* matmul = product != nullptr ? sole_producer(*product, Op::MatMul) : nullptr;
  const std::optional<Layer> layer =
      matmul != nullptr && matmul->input(1).has_one_use() ? layer_of(*matmul) : std::nullopt;
  std::optional<Affine> bias = layer ? affine_of(*add, layer->rank, layer->axis, layer->channels) : std::nullopt;
  const std::optional<Affine> scale = bias ? affine_of(node, layer->rank, layer->axis, layer->channels) : std::nullopt;
  if (!scale) return Outcome::no_match;
  const Tensor& weight = *matmul->input(1).constant();
  std::ranges::transform(bias->shift, scale->scale, bias->shift.begin(), std::multiplies());
  if (!stay_finite(bias->shift, weight.dtype()) || !scales_safely(weight, scale->scale, 1))
    return rw.decline("the folded constants would leave the type's range");
  const Value& scaled_product =
      rw.emit(Op::MatMul, {&matmul->input(0), &rw.constant(scaled(weight, scale->scale, 1), matmul->input(1).name())});
  const Value& scaled_bias = rw.constant(Tensor::from_doubles(weight.dtype(), {layer->channels}, bias->shift),
                                         constant_operand(*add)->constant.name());
  return rw.replace(node, rw.emit(Op::Add, {&scaled_product, &scaled_bias}));
}

// Conv(x * c, w) -> Conv(x, w * c). A shift would not reach the padding, so only a scale is folded.
Outcome fold_input_scale(const Node& node, Rewriter& rw) {
  const Node* scaling = sole_producer(node.input(0));
  const Value* x =
      scaling != nullptr && (scaling->op == Op::Mul || scaling->op == Op::Div) ? variable_of(*scaling) : nullptr;
  const std::optional<Layer> layer = x != nullptr && node.input(1).has_one_use() ? layer_of(node) : std::nullopt;
  const std::int64_t groups = node.integer("group", 1);
  // After a product, the factor may belong to an activation such as Gelu, which runtimes look for.
  if (!layer || x->producer_if(Op::Mul) != nullptr || !provably_same_shape(*x, node.input(0)) || groups < 1 ||
      layer->channels % groups != 0)
    return Outcome::no_match;
  const Tensor& weight = *node.input(1).constant();
  const std::int64_t width = weight.shape()[1];
  const std::optional<Affine> affine = affine_of(*scaling, layer->rank, 1, width * groups);
  if (!affine) return rw.decline("the constants are not one for each channel");
  Numbers factors;
  for (std::int64_t row = 0; row < (groups == 1 ? 1 : layer->channels); ++row) {
    const auto first = affine->scale.begin() + row / (layer->channels / groups) * width;
    factors.insert(factors.end(), first, first + width);
  }
  if (!scales_safely(weight, factors, layer->run / width))
    return rw.decline("the folded constants would leave the type's range");
  return rw.replace(
      node, rw.emit_like(node, {x, &rw.constant(scaled(weight, factors, layer->run / width), node.input(1).name()),
                                node.optional_input(2)}));
}

}  // namespace

std::vector<Rule> affine_rules() {
  return {
      {reading_weights({"fold-batch-normalization",
                        "a BatchNormalization goes into the Conv, ConvTranspose or Gemm before it",
                        Fidelity::rounding}),
       {Op::BatchNormalization},
       fold_affine},
      {reading_weights({"fold-scale-and-bias",
                        "a scale or bias for each channel goes into the Conv, ConvTranspose, Gemm, MatMul or "
                        "BatchNormalization before "
                        "it",
                        Fidelity::rounding}),
       {Op::Add, Op::Sub, Op::Mul, Op::Div},
       fold_affine},
      {reading_weights(
           {"fold-scale-into-linear", "a scale after a MatMul and its bias goes into both", Fidelity::rounding}),
       {Op::Mul, Op::Div},
       fold_scale_into_linear},
      {reading_weights(
           {"fold-input-scale", "a scale for each input channel goes into the Conv after it", Fidelity::rounding}),
       {Op::Conv},
       fold_input_scale},
  };
}

}  // namespace onnxsmith
