// A Pad before a sliding window goes into the window's own padding.

#include <algorithm>
#include <cmath>

#include "ops/window.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

std::optional<double> padding_value(const Node& pad) {
  if (pad.text("mode", "constant") != "constant") return std::nullopt;
  return pad.optional_input(2) != nullptr ? scalar_in(&pad.input(2)) : pad.real("value", 0);
}

bool is_never_negative(const Value& value) {
  const Node* node = value.producer();
  const std::optional<ClipBounds> bounds = node != nullptr ? clip_bounds(*node) : std::nullopt;
  return (bounds && bounds->low >= 0) || (node != nullptr && (node->op == Op::Sigmoid || node->op == Op::Abs));
}

// A MaxPool's own padding never wins the maximum. The others pad with 0, or a ConvInteger with its zero point.
bool pads_alike(const Node& node, const Node& pad) {
  const std::optional<double> fill = padding_value(pad);
  if (node.op == Op::MaxPool) return fill == -INFINITY || (fill && *fill <= 0 && is_never_negative(pad.input(0)));
  return fill &&
         fill == (node.op == Op::ConvInteger && node.optional_input(2) != nullptr ? scalar_in(&node.input(2)) : 0);
}

// TensorFlow's padding: just enough for ceil(size / stride) windows, with the odd element at the end.
bool is_same_upper(const Shape& pads, const Shape& input, const Window& window) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t stride = window.strides[axis];
    // Runtimes have no dilation with auto_pad, and disagree where the stride is longer than the kernel.
    if (window.dilations[axis] != 1 || window.kernel[axis] < stride) return false;
    const Dim& size = input[axis + 2];
    const Dim total = max((ceil_div(size, stride) - 1) * stride + window.kernel[axis] - size, 0);
    const Dim& before = pads[axis + 2];
    if (!provably_equal(before, floor_div(total, 2)) || !provably_equal(before + pads[axis + 2 + input.size()], total))
      return false;
  }
  return true;
}

Outcome fold_pad(const Node& node, Rewriter& rw) {
  const Node* pad = node.input(0).producer_if(Op::Pad);
  const std::optional<Shape> pads = pad != nullptr ? pads_of(*pad) : std::nullopt;
  const std::optional<Window> window = pads ? window_of(node) : std::nullopt;
  if (!window || pads->size() != 2 * window->rank() + 4 || node.outputs().size() != 1) return Outcome::no_match;
  const size_t rank = window->rank() + 2;
  if (!pads_alike(node, *pad)) return rw.decline("the Pad fills with something else than the window's padding");
  if ((*pads)[0] != 0 || (*pads)[1] != 0 || (*pads)[rank] != 0 || (*pads)[rank + 1] != 0)
    return rw.decline("it pads the batch or the channels");
  const bool has_own_pads = std::ranges::count(window->pads, 0) < std::ssize(window->pads);
  const bool skips_own_pads = node.op == Op::AveragePool && has_own_pads && node.integer("count_include_pad", 0) == 0;
  if (window->pads_to_same() || window->rounds_up || skips_own_pads)
    return rw.decline("the window's own padding does not add up with it");

  const bool is_pool = node.op == Op::MaxPool || node.op == Op::AveragePool;
  for (size_t axis = 2; is_pool && axis < rank; ++axis) {
    const bool is_padded = (*pads)[axis] != 0 || (*pads)[axis + rank] != 0;
    // Computed padding, as TensorFlow has it, gives no window where there is no element.
    if (is_padded && to_ints(*pads) && !provably_less(0, (*pad->input(0).shape())[axis]))
      return rw.decline("the input may be empty, which a pool refuses");
  }

  std::vector<Attribute> changes;
  if (node.op == Op::AveragePool) changes.emplace_back("count_include_pad", 1);
  const Operands inputs = with_operand(node, 0, &pad->input(0));
  const std::optional<Ints> amounts = to_ints(*pads);
  if (!amounts) {
    if (has_own_pads || !is_same_upper(*pads, *pad->input(0).shape(), *window))
      return rw.decline("the amounts are neither constant nor those of auto_pad");
    changes.emplace_back("auto_pad", std::string("SAME_UPPER"));
    return rw.replace(node, rw.emit_like(node, inputs, std::move(changes), "pads"));
  }

  Ints sums = window->pads;
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t axis = i % window->rank();
    const std::int64_t amount = (*amounts)[i / window->rank() * rank + 2 + axis];
    // Every window of a pool must meet a real element.
    const std::int64_t most = is_pool ? (window->dilations[axis] == 1 ? window->kernel[axis] - 1 : 0) : 1 << 29;
    if (amount < 0 || amount > most - sums[i]) return rw.decline("the Pad crops, or is wider than the pool's kernel");
    sums[i] += amount;
  }
  changes.emplace_back("pads", sums);
  return rw.replace(node, rw.emit_like(node, inputs, std::move(changes), "auto_pad"));
}

// Pad(Pad(x)) -> Pad(x), where both add the same constant.
Outcome merge_pads(const Node& node, Rewriter& rw) {
  const Node* inner = sole_producer(node.input(0), Op::Pad);
  const auto amounts_of = [](const Node& pad) { return to_ints(pads_of(pad).value_or(Shape(1))); };
  const std::optional<Ints> first =
      inner != nullptr && padding_value(*inner) && padding_value(*inner) == padding_value(node) ? amounts_of(*inner)
                                                                                                : std::nullopt;
  std::optional<Ints> sums = first ? amounts_of(node) : std::nullopt;
  if (!sums || sums->size() != first->size()) return Outcome::no_match;
  for (size_t i = 0; i < sums->size(); ++i) {
    if (std::min((*first)[i], (*sums)[i]) < 0 || std::max((*first)[i], (*sums)[i]) > INT32_MAX)
      return rw.decline("one of them crops");
    (*sums)[i] += (*first)[i];
  }
  return rw.replace(node, emit_pad_like(rw, node, inner->input(0), *sums));
}

}  // namespace

std::vector<Rule> padding_rules() {
  return {
      {{"fold-pad", "a Pad goes into the pads of a Conv or pool; computed TensorFlow-style padding into auto_pad",
        Fidelity::rounding},
       {Op::Conv, Op::ConvInteger, Op::MaxPool, Op::AveragePool},
       fold_pad},
      {{"merge-pads", "successive Pads with one constant become one"}, {Op::Pad}, merge_pads},
  };
}

}  // namespace onnxsmith
