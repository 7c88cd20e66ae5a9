// Layers in modes that few runtimes have.

#include <cmath>
#include <numbers>

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// On the statistics of the batch itself.
Exprs expand_training_normalization(const Node& node) {
  const std::int64_t rank = node.input(0).rank().value_or(0);
  if (node.integer("training_mode", 0) == 0 || rank < 2) return {};
  const DType wide = wide_type_of(node.input(0));
  Ints others = all_axes(rank);
  others.erase(others.begin() + 1);
  const Expr x = cast(node.input(0), wide);
  const Expr mean = reduce(Op::ReduceMean, x, others, false);
  const Expr centred = x - along(mean, 1, rank);
  const Expr variance = reduce(Op::ReduceMean, centred * centred, others, false);
  const Expr gain = cast(node.input(1), wide) / call(Op::Sqrt, {variance + node.real("epsilon", 1e-5F)});
  const float momentum = node.real("momentum", 0.9F);
  const auto running = [&](const Value& old, const Expr& current) {
    return cast(cast(old, wide) * momentum + current * (1 - momentum), old.dtype());
  };
  return {cast(centred * along(gain, 1, rank) + along(cast(node.input(2), wide), 1, rank), node.input(0).dtype()),
          running(node.input(3), mean), running(node.input(4), variance)};
}

Exprs expand_batch_first_recurrence(const Node& node) {
  if (node.integer("layout", 0) != 1) return {};
  const Ints swap{1, 0, 2};
  Exprs operands = input_exprs(node);
  for (const size_t slot : {0, 5, 6}) {
    if (node.optional_input(slot) != nullptr) operands[slot] = transpose(operands[slot], swap);
  }
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& each) { return each.name == "layout"; });
  Exprs outputs = call_with_outputs(node.op, operands, attributes, node.outputs().size());
  for (size_t slot = 0; slot < outputs.size(); ++slot)
    outputs[slot] = transpose(outputs[slot], slot == 0 ? Ints{2, 0, 1, 3} : swap);
  return outputs;
}

// A Conv whose filters are the windowed waves, a real and an imaginary one for each frequency.
Exprs expand_stft(const Node& node) {
  constexpr double kLongestFrame = 4096;
  const Value& signal = node.input(0);
  const Value* window = node.optional_input(2);
  const double hop = scalar_in(&node.input(1)).value_or(0);
  const double given_length =
      window != nullptr ? length_of(window).value_or(0) : scalar_in(node.optional_input(3)).value_or(0);
  const bool is_real = signal.rank() == 3 && fixed_size(signal, 2) == 1;
  if (!is_real || hop < 1 || hop > INT32_MAX || given_length < 1 || given_length > kLongestFrame) return {};
  const auto length = static_cast<std::int64_t>(given_length);
  const std::int64_t bins = node.integer("onesided", 1) != 0 ? length / 2 + 1 : length;
  std::vector<double> waves(2 * bins * length);
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    for (std::int64_t step = 0; step < length; ++step) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(bin * step % length) / given_length;
      waves[2 * bin * length + step] = std::cos(angle);
      waves[(2 * bin + 1) * length + step] = -std::sin(angle);
    }
  }
  const Expr filters = stored(Tensor::from_doubles(signal.dtype(), {2 * bins, 1, length}, waves));
  const Expr frames = call(Op::Conv, {transpose(signal, {0, 2, 1}), window != nullptr ? filters * window : filters},
                           {{"strides", Ints{static_cast<std::int64_t>(hop)}}});
  return {reshape(transpose(frames, {0, 2, 1}), {0, 0, bins, 2})};
}

}  // namespace

Expansions layer_expansions() {
  return {
      {"BatchNormalization", expand_training_normalization, Fidelity::rounding},
      {"GRU LSTM RNN", expand_batch_first_recurrence},
      {"STFT", expand_stft, Fidelity::rounding},
  };
}

}  // namespace onnxsmith
