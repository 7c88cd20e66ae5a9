// What 16-bit floats break by structure. docs/precision.md gives the reason for each.

#include "precision/hazards.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "ops/data_flow.h"
#include "ops/operands.h"
#include "ops/runtime_schema.h"
#include "ops/traits.h"
#include "tensor/float_kernels.h"

namespace onnxsmith {
namespace {

// From here on, a score added to a mask, or a second mask, can overflow.
constexpr float kMaskSize = 1e4F;
// Above that of any pixels.
constexpr float kLargeMean = 256;
// Up to here a running sum in float16 still counts ones.
constexpr std::int64_t kLongestSum = 2048;
// In a 16-bit accumulator, more terms of one sign overflow, or lose their last digits in the same direction.
constexpr std::int64_t kLongestAverage = 64;

bool is_among(Op op, std::initializer_list<Op> ops) { return std::ranges::find(ops, op) != ops.end(); }

bool is_square(const Node& node) {
  return (node.op == Op::Pow && scalar_in(&node.input(1)).value_or(2) > 1) ||
         (node.op == Op::Mul && &node.input(0) == &node.input(1));
}

class HazardFinder {
 public:
  HazardFinder(Graph& graph, DType half, bool sums_in_half, KeptNodes& kept)
      : half_(half), sums_in_half_(sums_in_half), kept_(kept), origins_(graph.model().value_id_limit()) {
    collect(graph);
  }

  void run() {
    // A size that enters a body is known only once its owner has been seen.
    do {
      for (const Node* node : nodes_) follow_sizes(*node);
    } while (std::exchange(body_got_size_, false));
    for (const Node* node : nodes_) {
      check_constants(*node);
      check_coordinates(*node);
      check_powers(*node);
      check_sum(*node);
      if (sums_in_half_) check_average(*node);
      check_spectrum(*node);
      check_draw(*node);
      const bool widens =
          node->op == Op::Cast && is_half(node->input(0).dtype()) && node->output().dtype() == DType::float32;
      if (widens && node->input(0).producer() != nullptr)
        keep_after(node->output(), kept_for::kWidened, [](const Node& each) { return each.op != Op::Cast; });
    }
  }

 private:
  // Where a float value comes from. Ordered: a node's result is of the last kind among its inputs.
  enum class Origin { constants, sizes, inputs, layers };

  void collect(const Graph& graph) {
    for (const Value* input : graph.inputs())
      origins_[input->id()] = input->is_initializer() ? Origin::constants
                              : graph.is_main()       ? Origin::inputs
                                                      : Origin::layers;
    for (const Node& node : graph.nodes()) {
      for (const Graph* subgraph : node.subgraphs()) collect(*subgraph);
      nodes_.push_back(&node);
    }
  }

  Origin origin_of(const Value* value) const {
    return value != nullptr && is_float(value->dtype()) ? origins_[value->id()] : Origin::constants;
  }

  // Keeps the readers of a value, and goes on after those that `passes_on` accepts.
  template <class Test>
  void keep_after(const Value& start, std::string_view reason, Test passes_on) {
    for (std::vector<const Value*> pending{&start}; !pending.empty();) {
      const Value& value = *pending.back();
      pending.pop_back();
      if (value.dtype() != DType::float32 || !followed_.emplace(value.id(), reason).second) continue;
      for (const Use& use : value.uses()) {
        const Node& reader =
            use.node->is_result() && use.node->graph().owner() != nullptr ? *use.node->graph().owner() : *use.node;
        kept_.keep(reader, reason);
        if (reader.is_result() || !(&reader != use.node || passes_on(reader))) continue;
        std::ranges::copy_if(reader.outputs(), std::back_inserter(pending),
                             [](const Value* output) { return output != nullptr; });
      }
    }
  }

  // Floats that count things: from a Range or an integer, through what is computed from them and from constants, up to
  // the node where they meet data or are bounded, as rotary angles are by Sin.
  void follow_sizes(const Node& node) {
    Origin origin = node.op == Op::Other || !node.subgraphs().empty() ? Origin::layers : Origin::constants;
    bool reads_sizes = false;
    for (const Value* input : node.inputs()) {
      origin = std::max(origin, origin_of(input));
      reads_sizes = reads_sizes || origin_of(input) == Origin::sizes;
    }
    const bool counts = node.op == Op::Range || (node.op == Op::Cast && is_integer(node.input(0).dtype()) &&
                                                 bit_width(node.input(0).dtype()) > 8);
    const bool is_outer_product =
        node.op == Op::MatMul && node.input(0).rank() > 0 && node.input(0).shape()->back() == 1;
    const bool is_layer = is_heavy(node) && !is_outer_product && node.op != Op::Einsum;
    if (counts || (reads_sizes && !is_layer)) kept_.keep(node, kept_for::kSizes);
    if (counts) origin = Origin::sizes;
    if (is_layer || (origin == Origin::sizes && bounds_result(node)) ||
        (node.op == Op::Gather && origin == Origin::constants && node.input(0).rank() > 1))
      origin = Origin::layers;
    for (const Value* output : node.outputs()) {
      if (output != nullptr) origins_[output->id()] = origin;
    }
    for (const auto& [from, to] : handovers(node)) {
      if (origin_of(from) != Origin::sizes || origin_of(to) == Origin::sizes || !is_float(to->dtype())) continue;
      kept_.keep(node, kept_for::kSizes);
      origins_[to->id()] = Origin::sizes;
      body_got_size_ = body_got_size_ || to->is_input();
    }
  }

  float largest_in(const Value& constant) {
    const auto [entry, added] = largest_.try_emplace(constant.id());
    if (added) entry->second = largest_magnitude(constant.stored->tensor);
    return entry->second;
  }

  void check_constants(const Node& node) {
    const auto weigh = [&](float largest, bool is_single) {
      const bool spreads =
          is_among(node.op, {Op::Add, Op::Sub, Op::Mul, Op::Where, Op::Sum, Op::ConstantOfShape}) || only_moves(node);
      // bfloat16 has the range, but a mask still swallows the scores' digits.
      const bool is_large = largest >= kMaskSize && (spreads || !fits_half(largest, half_));
      const bool is_tiny = largest < 1 && !fits_half(largest, half_);
      if (is_large || is_tiny) kept_.keep(node, is_large ? kept_for::kLargeConstant : kept_for::kTinyConstant);
      if (node.optional_output(0) == nullptr) return;
      // Taking a large mean off an input leaves its last digits.
      const bool centres = is_among(node.op, {Op::Add, Op::Sub}) && origin_of(&node.output()) == Origin::inputs;
      if (centres && largest >= kLargeMean) kept_.keep(node, kept_for::kLargeConstant);
      if (is_large && spreads) {
        keep_after(node.output(), kept_for::kLargeConstant, [](const Node& each) {
          return (is_elementwise(each.op) || only_moves(each) || is_reduction(each.op)) && !bounds_result(each);
        });
      }
      if (is_tiny && is_single && node.op != Op::Div) {
        keep_after(node.output(), kept_for::kTinyConstant, [](const Node& each) {
          return is_among(each.op, {Op::Sqrt, Op::Reciprocal, Op::Pow}) || only_moves(each);
        });
      }
    };
    for (const Value* input : node.inputs()) {
      if (input != nullptr && input->stored && input->dtype() == DType::float32)
        weigh(largest_in(*input), input->stored->tensor.count() == 1);
    }
    const Attribute* value = node.op == Op::ConstantOfShape || node.op == Op::Pad ? node.attribute("value") : nullptr;
    if (value == nullptr) return;
    if (!value->floats.empty()) weigh(std::isfinite(value->floats.front()) ? std::abs(value->floats.front()) : 0, true);
    if (!value->tensors.empty() && value->tensors.front().tensor.dtype() == DType::float32)
      weigh(largest_magnitude(value->tensors.front().tensor), true);
  }

  void check_coordinates(const Node& node) {
    std::vector<size_t> slots;
    if (node.op == Op::Cast && is_integer(node.output().dtype()) && bit_width(node.output().dtype()) > 8) slots = {0};
    if (is_among(node.op, {Op::Sin, Op::Cos}) && origin_of(&node.input(0)) != Origin::layers) slots = {0};
    if (is_among(node.op, {Op::GridSample, Op::RoiAlign, Op::MaxRoiPool, Op::Upsample})) slots = {1};
    // The phase of a spectrum, which is 0/0 in bins that vanish.
    if (node.op == Op::Atan && node.input(0).producer_if(Op::Div) != nullptr) slots = {0};
    if (node.op == Op::Resize) slots = {1, 2};
    // A rounded feature may fall on the other side of a threshold.
    if (node.domain == "ai.onnx.ml" && (node.op_type.starts_with("TreeEnsemble") || node.op_type == "Binarizer"))
      slots = {0};
    if (is_among(node.op, {Op::Range, Op::NonMaxSuppression})) slots = {0, 1, 2};
    // These give their coordinates the type of their data.
    if (!slots.empty() && is_among(node.op, {Op::Sin, Op::Cos, Op::Atan, Op::RoiAlign, Op::MaxRoiPool}))
      kept_.keep(node, kept_for::kCoordinates);
    for (const size_t slot : slots)
      keep_before(node.optional_input(slot), node.op == Op::Cast ? kept_for::kSizes : kept_for::kCoordinates, kept_);
  }

  // Keeps the paths from a value to the root, logarithm, quotient or bound that brings it back to size.
  bool keep_until_reduced(const Value& value, int steps_left) {
    constexpr size_t kMostReaders = 4;
    bool found = false;
    for (const Use& use : std::span(value.uses()).first(std::min(value.uses().size(), kMostReaders))) {
      const Node& reader = *use.node;
      const bool is_root =
          reader.op == Op::Sqrt || (reader.op == Op::Pow && std::abs(scalar_in(&reader.input(1)).value_or(1)) < 1);
      const bool ends = is_root || bounds_result(reader) || (reader.op == Op::Div && use.slot == 1);
      const bool goes_on = steps_left > 0 && (is_elementwise(reader.op) || is_reduction(reader.op) ||
                                              only_moves(reader) || reader.op == Op::AveragePool);
      if (!ends && !(goes_on && keep_until_reduced(reader.output(), steps_left - 1))) continue;
      kept_.keep(reader, kept_for::kPowers);
      if (is_root) keep_normalizing(reader.output());
      found = true;
    }
    return found;
  }

  // The division by a norm, and the scale and bias after it: ONNX Runtime fuses them all, and fails on mixed types.
  void keep_normalizing(const Value& norm) {
    const auto is_affine = [](const Node& node) {
      return is_among(node.op, {Op::Mul, Op::Add}) &&
             (node.input(0).constant() != nullptr || node.input(1).constant() != nullptr);
    };
    for (const Use& use : norm.uses()) {
      const Node* node = use.node;
      while (node != nullptr &&
             (node->op == Op::Reciprocal || node->op == Op::Max || node->op == Op::Clip || only_moves(*node) ||
              is_affine(*node) || (node->op == Op::Div && node->input(0).constant() != nullptr))) {
        kept_.keep(*node, kept_for::kPowers);
        node = node->output().sole_reader();
      }
      if (node == nullptr || !is_among(node->op, {Op::Div, Op::Mul})) continue;
      do {
        kept_.keep(*node, kept_for::kPowers);
        node = node->output().sole_reader();
      } while (node != nullptr && is_affine(*node));
    }
  }

  void check_powers(const Node& node) {
    constexpr int kLongestFormula = 6;
    // The standard defines it with a square and a float32 constant.
    if (node.op == Op::MeanVarianceNormalization) kept_.keep(node, kept_for::kPowers);
    if (!(is_square(node) || node.op == Op::Exp || node.op == Op::ReduceSumSquare) ||
        !keep_until_reduced(node.output(), kLongestFormula))
      return;
    kept_.keep(node, kept_for::kPowers);
    if (!is_square(node)) return;
    // A variance is the mean of squared deviations, or the mean square less the squared mean, which nearly cancel.
    const Node* centring = node.input(0).producer_if(Op::Sub);
    keep_mean(centring != nullptr ? centring->input(1) : node.input(0));
  }

  // If the value is a mean, perhaps spelled as a scaled sum, keeps it and what subtracts it.
  void keep_mean(const Value& value) {
    constexpr size_t kMostNodes = 4;
    std::vector<const Node*> chain{value.producer()};
    while (chain.back() != nullptr && !is_among(chain.back()->op, {Op::ReduceMean, Op::ReduceSum})) {
      const Node& node = *chain.back();
      const bool has_factor_first = node.op == Op::Mul && node.input(0).constant() != nullptr;
      const bool scales =
          has_factor_first || (is_among(node.op, {Op::Mul, Op::Div}) && node.input(1).constant() != nullptr);
      if (chain.size() == kMostNodes || !(scales || is_reshaping(node.op))) return;
      chain.push_back(node.input(has_factor_first ? 1 : 0).producer());
    }
    if (chain.back() == nullptr) return;
    for (const Node* node : chain) {
      kept_.keep(*node, kept_for::kPowers);
      keep_after(node->output(), kept_for::kPowers, [](const Node& each) { return is_reshaping(each.op); });
    }
  }

  void check_sum(const Node& node) {
    // Any number of updates may meet in one element. ONNX Runtime has no float16 kernel for that either.
    if (is_among(node.op, {Op::ScatterND, Op::ScatterElements}) && node.text("reduction", "none") != "none")
      kept_.keep(node, kept_for::kLongSum);
    if (!is_among(node.op, {Op::CumSum, Op::CumProd}) &&
        (!is_reduction(node.op) || is_among(node.op, {Op::ReduceMax, Op::ReduceMin})))
      return;
    const std::optional<Ints> axes = is_reduction(node.op) ? reduced_axes(node) : std::nullopt;
    Dim terms = axes ? Dim(1) : Dim();
    for (const std::int64_t axis : axes.value_or(Ints())) terms = terms * (*node.input(0).shape())[axis];
    if (provably_at_most(terms, sums_in_half_             ? kLongestAverage
                                : half_ == DType::float16 ? kLongestSum
                                                          : kLongestSum / 8))
      return;
    kept_.keep(node, kept_for::kLongSum);
    // A total may overflow until something divides it.
    if (node.op != Op::ReduceMean) keep_after(node.output(), kept_for::kLongSum, only_moves);
    // A running sum of frequencies is an angle of many turns.
    if (node.op == Op::CumSum) {
      keep_after(node.output(), kept_for::kCoordinates, [](const Node& each) {
        return each.op == Op::Resize || only_moves(each) ||
               (is_among(each.op, {Op::Mul, Op::Div, Op::Add, Op::Sub}) &&
                (each.input(0).constant() != nullptr || each.input(1).constant() != nullptr));
      });
    }
  }

  // Pools, and attention's weighted means. The sums of other layers have mixed signs, and their error is simulated.
  void check_average(const Node& node) {
    constexpr std::int64_t kLongestAttention = 256;
    const Shape* shape = node.optional_input(0) != nullptr ? node.input(0).shape() : nullptr;
    bool is_long = false;
    if (is_among(node.op, {Op::GlobalAveragePool, Op::GlobalLpPool})) {
      is_long = shape == nullptr || shape->size() < 2 ||
                !provably_at_most(product(std::span(*shape).subspan(2)), kLongestAverage);
    } else if (is_among(node.op, {Op::AveragePool, Op::LpPool}) && node.integers("kernel_shape") != nullptr) {
      is_long = element_count(*node.integers("kernel_shape")) > std::uint64_t{kLongestAverage};
    } else if (node.op_type == "MultiHeadAttention" && node.optional_input(1) != nullptr) {
      const Value& keys = node.input(1);
      is_long = node.optional_input(6) != nullptr || keys.rank() < 3 ||
                !provably_at_most((*keys.shape())[keys.rank() == 4 ? 2 : 1], kLongestAttention);
    } else if (node.op == Op::MatMul) {
      const Node* source = node.input(0).producer();
      while (source != nullptr &&
             (only_picks(*source) || is_reshaping(source->op) || source->op == Op::Cast || source->op == Op::Where))
        source = source->input(source->op == Op::Where ? 2 : 0).producer();
      is_long = source != nullptr && source->op == Op::Softmax &&
                (shape == nullptr || shape->empty() || !provably_at_most(shape->back(), kLongestAttention));
    }
    if (is_long) kept_.keep(node, kept_for::kLongSum);
  }

  // A uniform draw near 1 rounds to 1, whose logarithm is 0. Runtimes also draw other numbers in another type.
  void check_draw(const Node& node) {
    if (node.op != Op::RandomUniform && node.op != Op::RandomUniformLike) return;
    kept_.keep(node, kept_for::kDraw);
    keep_after(node.output(), kept_for::kDraw, [&](const Node& each) {
      const auto is_drawn = [&](const Value* input) {
        return input == nullptr || input->constant() != nullptr ||
               (input->producer() != nullptr && kept_.reason(*input->producer()) == kept_for::kDraw);
      };
      return is_elementwise(each.op) && std::ranges::all_of(each.inputs(), is_drawn);
    });
  }

  // The logarithm of the magnitude of a filtered input. Quiet bins come from cancellation, and the logarithm magnifies
  // their error: rarely, but by much, so that a few samples miss it.
  void check_spectrum(const Node& log) {
    constexpr size_t kMostNodes = 512;
    if (log.op != Op::Log) return;
    std::vector<const Node*> front_end{&log};
    std::set<std::uint32_t> seen;
    bool has_filter = false;
    bool has_magnitude = false;
    for (size_t i = 0; i < front_end.size(); ++i) {
      for (const Value* input : front_end[i]->inputs()) {
        const Node* node = origin_of(input) != Origin::constants ? input->producer() : nullptr;
        if (node == nullptr || !seen.insert(node->id()).second) continue;
        const bool is_filter = is_among(node->op, {Op::Conv, Op::MatMul, Op::DFT, Op::STFT});
        const bool is_floor = !has_filter && is_among(node->op, {Op::Clip, Op::Max});
        const bool is_arithmetic =
            is_among(node->op, {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Abs, Op::Pow, Op::Sqrt, Op::Cast});
        if (i > kMostNodes || !(is_filter || is_floor || is_arithmetic || is_reduction(node->op) || only_moves(*node)))
          return;
        has_filter = has_filter || is_filter;
        has_magnitude =
            has_magnitude || is_square(*node) || is_among(node->op, {Op::Abs, Op::ReduceL2, Op::ReduceSumSquare});
        front_end.push_back(node);
      }
    }
    if (!has_filter || !has_magnitude) return;
    for (const Node* node : front_end) kept_.keep(*node, kept_for::kSpectrum);
  }

  DType half_;
  bool sums_in_half_;
  KeptNodes& kept_;
  std::vector<const Node*> nodes_;
  std::vector<Origin> origins_;  // by value id
  bool body_got_size_ = false;
  std::unordered_map<std::uint32_t, float> largest_;
  std::set<std::pair<std::uint32_t, std::string_view>> followed_;
};

}  // namespace

void keep_before(const Value* start, std::string_view reason, KeptNodes& kept) {
  constexpr size_t kMostNodes = 64;
  std::vector<const Value*> reached{start};
  for (size_t i = 0; i < reached.size() && i < kMostNodes; ++i) {
    const Node* node =
        reached[i] != nullptr && reached[i]->dtype() == DType::float32 ? reached[i]->producer() : nullptr;
    if (node == nullptr || !(is_elementwise(node->op) || only_moves(*node) || is_reduction(node->op) ||
                             is_among(node->op, {Op::AffineGrid, Op::DFT, Op::STFT})))
      continue;
    kept.keep(*node, reason);
    for (const Value* input : node->inputs()) {
      if (std::ranges::find(reached, input) == reached.end()) reached.push_back(input);
    }
  }
}

bool bounds_result(const Node& node) {
  return is_among(node.op, {Op::Softmax, Op::LogSoftmax, Op::Sigmoid, Op::Tanh, Op::HardSigmoid, Op::Erf, Op::Sin,
                            Op::Cos, Op::Log, Op::Sign});
}

bool is_heavy(const Node& node) {
  return is_runtime_layer(node) || is_among(node.op, {Op::MatMul, Op::Gemm, Op::Conv, Op::ConvTranspose, Op::Einsum,
                                                      Op::LSTM, Op::GRU, Op::RNN, Op::Attention, Op::DeformConv});
}

bool only_moves(const Node& node) {
  return is_reshaping(node.op) || is_among(node.op, {Op::Identity, Op::Transpose, Op::Concat, Op::Split, Op::Slice,
                                                     Op::Gather, Op::GatherND, Op::GatherElements, Op::Expand, Op::Tile,
                                                     Op::Pad, Op::Trilu, Op::ScatterND, Op::ScatterElements});
}

float largest_magnitude(const Tensor& tensor) {
  float largest = 0;
  tensor.for_each_chunk([&](std::string_view chunk) {
    largest = std::max(largest, largest_magnitude(chunk.data(), chunk.size() / sizeof(float)));
  });
  return largest;
}

bool fits_half(float largest, DType half) {
  constexpr float kSmallestNormalFloat16 = 0x1p-14F;
  return std::isfinite(rounded_to(half, largest)) &&
         (largest == 0 || half != DType::float16 || largest >= kSmallestNormalFloat16);
}

void keep_hazards(Graph& graph, DType half, bool sums_in_half, KeptNodes& kept) {
  HazardFinder(graph, half, sums_in_half, kept).run();
}

}  // namespace onnxsmith
