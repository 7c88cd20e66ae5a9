#include "ops/independence.h"

#include <algorithm>

#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/schema.h"
#include "ops/slice.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

// A label for each axis of each input, and then the result's.
std::vector<std::string> einsum_labels(const Node& node) {
  std::optional<Equation> equation = axis_labels_of(node);
  if (!equation || !equation->is_explicit) return {};
  equation->operands.push_back(equation->result);
  return std::move(equation->operands);
}

// The label must come out again, and stand for one axis of each input.
bool einsum_keeps(const Node& node, size_t slot, std::int64_t axis) {
  const std::vector<std::string> terms = einsum_labels(node);
  return !terms.empty() && terms.back().find(terms[slot][axis]) != std::string::npos &&
         std::ranges::all_of(terms,
                             [&](const std::string& term) { return std::ranges::count(term, terms[slot][axis]) <= 1; });
}

}  // namespace

std::optional<std::int64_t> axis_met_in(const Node& node, size_t slot, std::int64_t axis, size_t other) {
  const std::int64_t rank = *node.input(slot).rank();
  const std::int64_t other_rank = *node.input(other).rank();
  std::int64_t met = -1;
  if (is_broadcasting(node.op) || (node.op == Op::MatMul && axis < rank - 2) ||
      (node.op == Op::Attention && other == 3)) {
    met = axis - (node.op == Op::Attention ? 4 : rank) + other_rank;
  } else if (node.op == Op::Gemm) {
    // Only the rows of the result can hold samples.
    met = other == 1 ? -1 : other == 2 ? other_rank - 2 : node.integer("transA", 0);
  } else if (node.op == Op::Einsum) {
    const std::vector<std::string> terms = einsum_labels(node);
    met = terms.empty() ? -1 : static_cast<std::int64_t>(terms[other].find(terms[slot][axis]));
  } else if (node.op == Op::LSTM || node.op == Op::GRU || node.op == Op::RNN) {
    met = other == 0 || other == 5 || other == 6 ? 1 : -1;
  } else if (node.op == Op::Concat || node.op == Op::GatherElements || node.op == Op::ScatterElements ||
             node.op == Op::GatherND || node.op == Op::GridSample || node.op == Op::Attention) {
    met = axis;
  } else if (node.op == Op::RotaryEmbedding) {
    // With positions, the angles are in tables that all samples share.
    met = other == 0 || other == 3 || node.optional_input(3) == nullptr ? 0 : -1;
  }
  return met >= 0 && met < other_rank ? std::optional(met) : std::nullopt;
}

bool is_independent_along(const Node& node, size_t slot, std::int64_t axis) {
  const std::int64_t rank = *node.input(slot).rank();
  const auto own_axis = [&](std::int64_t otherwise) { return axis_of(node, otherwise).value_or(axis); };
  if (is_broadcasting(node.op)) return true;
  switch (node.op) {
    case Op::Concat: return normal_axis(node.integer("axis", 0), rank) != axis;
    case Op::Einsum: return einsum_keeps(node, slot, axis);
    case Op::MatMul: return rank > 1 && axis != rank - 1 - static_cast<std::int64_t>(slot);
    case Op::Gemm:
      return multiplies_matrices(node) &&
             ((slot == 2 && rank == 2 && axis == 0) || (slot == 0 && axis == node.integer("transA", 0)));
    case Op::Gather: return slot == 1 || own_axis(0) != axis;
    case Op::GatherElements:
    case Op::ScatterElements: return own_axis(0) != axis;
    case Op::GatherND: return axis < node.integer("batch_dims", 0);
    case Op::GridSample: return axis == 0;
    case Op::Attention: return axis == 0 && (slot != 3 || rank == 4);
    case Op::RotaryEmbedding: return axis == 0 && (slot == 0 || slot == 3 || node.optional_input(3) == nullptr);
    case Op::LSTM:
    case Op::GRU:
    case Op::RNN:
      return node.integer("layout", 0) == 0 && axis == 1 && (slot == 0 || slot == 5 || slot == 6) &&
             node.optional_input(4) == nullptr;
    default: break;
  }
  if (slot > 0) return false;
  if (is_unary(node.op)) return true;
  if (is_reduction(node.op)) return reduced_axes(node) && std::ranges::count(*reduced_axes(node), axis) == 0;
  switch (node.op) {
    case Op::CastLike:
    case Op::Dropout:
    case Op::Expand:
    case Op::OneHot:
    case Op::Transpose: return true;
    case Op::QuantizeLinear:
    case Op::DequantizeLinear:
      return node.input(1).shape() != nullptr &&
             (product(*node.input(1).shape()) == 1 || (node.input(1).rank() == 1 && own_axis(1) != axis));
    case Op::BatchNormalization:
      return axis == 0 && node.outputs().size() == 1 && node.integer("training_mode", 0) == 0;
    case Op::MaxPool: return axis == 0 && node.optional_output(1) == nullptr;
    case Op::AveragePool:
    case Op::Conv:
    case Op::ConvInteger:
    case Op::ConvTranspose:
    case Op::DepthToSpace:
    case Op::GlobalAveragePool:
    case Op::GlobalLpPool:
    case Op::GlobalMaxPool:
    case Op::GroupNormalization:
    case Op::InstanceNormalization:
    case Op::LRN:
    case Op::LpPool:
    case Op::QLinearConv:
    case Op::STFT:
    case Op::SpaceToDepth: return axis == 0;
    case Op::MatMulInteger:
    case Op::QLinearMatMul: return axis < rank - 1;
    case Op::Trilu: return axis < rank - 2;
    case Op::Softmax:
    case Op::LogSoftmax:
    case Op::Hardmax: return node.schema->since_version < 13 ? axis < own_axis(1) : axis != own_axis(-1);
    case Op::LayerNormalization:
    case Op::RMSNormalization: return axis < own_axis(-1);
    case Op::LpNormalization:
    case Op::TopK: return axis != own_axis(-1);
    case Op::ArgMax:
    case Op::ArgMin:
    case Op::Split: return axis != own_axis(0);
    case Op::CumSum: return normal_axes(ints_in(&node.input(1)), rank).value_or(Ints{axis}) != Ints{axis};
    case Op::Pad: return pads_of(node) && (*pads_of(node))[axis] == 0 && (*pads_of(node))[axis + rank] == 0;
    case Op::Tile:
      return dims_in(&node.input(1)) && std::ssize(*dims_in(&node.input(1))) == rank &&
             (*dims_in(&node.input(1)))[axis] == 1;
    case Op::Resize:
    case Op::Upsample:
      return resizing_of(node).coordinates != "tf_crop_and_resize" && !resizing_of(node).scales.empty() &&
             resizing_of(node).scales[axis] == 1;
    case Op::Slice: {
      const auto slices = sliced_axes(node);
      return slices && std::ranges::all_of(*slices, [&](const SlicedAxis& each) {
               return each.axis != axis || each.is_whole((*node.input(0).shape())[axis]);
             });
    }
    default: return false;
  }
}

}  // namespace onnxsmith
