#include "ops/operands.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onnxsmith {
namespace {

// Floats count only where they are exact binary fractions of modest size, as sizes and their halves are.
std::shared_ptr<const Contents> contents_of_floats(const std::vector<double>& numbers) {
  constexpr std::int64_t kLargestDenominator = 1024;
  for (std::int64_t denominator = 1; denominator <= kLargestDenominator; denominator *= 2) {
    Contents contents{{}, denominator};
    for (const double number : numbers) {
      const double scaled = number * static_cast<double>(denominator);
      if (!(std::abs(scaled) < Contents::kExactInFloat) || scaled != std::trunc(scaled)) break;
      contents.items.emplace_back(static_cast<std::int64_t>(scaled));
    }
    if (contents.items.size() == numbers.size()) return std::make_shared<const Contents>(std::move(contents));
  }
  return nullptr;
}

}  // namespace

std::optional<Ints> static_shape(const Value& value) {
  std::optional<Ints> shape = value.shape() != nullptr ? to_ints(*value.shape()) : std::nullopt;
  return shape && element_count(*shape) ? shape : std::nullopt;
}

const Contents* contents_of(const Value& value) {
  const Tensor* tensor = value.constant();
  if (value.contents || tensor == nullptr || tensor->count() > Contents::kMostItems) return value.contents.get();
  if (tensor->dtype() == DType::float32 || tensor->dtype() == DType::float64) {
    value.contents = contents_of_floats(tensor->doubles());
  } else if (is_integer_or_bool(tensor->dtype()) && tensor->dtype() != DType::uint64) {
    value.contents = std::make_shared<const Contents>(Contents{to_shape(tensor->ints())});
  }
  return value.contents.get();
}

std::optional<Tensor> known_data(const Value& value) {
  if (value.constant() != nullptr) return *value.constant();
  const std::optional<Ints> items = value.contents ? to_ints(value.contents->items) : std::nullopt;
  const std::optional<Ints> shape = items ? static_shape(value) : std::nullopt;
  if (!shape) return std::nullopt;
  if (!is_float(value.dtype())) return Tensor::from_ints(value.dtype(), *shape, *items);
  // Contents do not tell 0 from -0.
  if (std::ranges::count(*items, 0) > 0) return std::nullopt;
  std::vector<double> numbers(items->begin(), items->end());
  for (double& number : numbers) number /= static_cast<double>(value.contents->denominator);
  return Tensor::from_doubles(value.dtype(), *shape, numbers);
}

std::optional<Shape> dims_in(const Value* value) {
  if (value == nullptr || !is_integer_or_bool(value->dtype())) return std::nullopt;
  if (const Contents* contents = contents_of(*value)) return contents->items;
  constexpr std::int64_t kLongestList = 1 << 16;
  const std::int64_t count = value->shape() != nullptr ? product(*value->shape()).constant().value_or(-1) : -1;
  if (count < 0 || count > kLongestList) return std::nullopt;
  return value->constant() != nullptr && value->dtype() != DType::uint64 ? to_shape(value->constant()->ints())
                                                                         : Shape(count);
}

std::optional<Ints> ints_in(const Value* value) {
  const std::optional<Shape> dims = dims_in(value);
  return dims ? to_ints(*dims) : std::nullopt;
}

std::optional<double> scalar_in(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->constant() : nullptr;
  if (tensor == nullptr || tensor->count() != 1 || !is_arithmetic(tensor->dtype())) return std::nullopt;
  return tensor->doubles().front();
}

std::optional<Shape> listed_dims(const Node& node, std::string_view attribute, size_t slot,
                                 std::optional<Shape> otherwise) {
  if (const Ints* listed = node.integers(attribute)) return to_shape(*listed);
  return node.optional_input(slot) != nullptr ? dims_in(node.optional_input(slot)) : std::move(otherwise);
}

std::optional<Ints> listed_ints(const Node& node, std::string_view attribute, size_t slot,
                                const std::optional<Ints>& otherwise) {
  if (const Ints* listed = node.integers(attribute)) return *listed;
  return node.optional_input(slot) != nullptr ? ints_in(node.optional_input(slot)) : otherwise;
}

std::optional<std::int64_t> normal_axis(std::int64_t axis, std::optional<std::int64_t> rank) {
  if (!rank || axis < -*rank || axis >= *rank) return std::nullopt;
  return axis < 0 ? axis + *rank : axis;
}

std::optional<Ints> normal_axes(std::optional<Ints> axes, std::optional<std::int64_t> rank) {
  if (!axes || !rank || std::ssize(*axes) > *rank) return std::nullopt;
  for (auto axis = axes->begin(); axis != axes->end(); ++axis) {
    *axis = normal_axis(*axis, rank).value_or(-1);
    if (*axis < 0 || std::find(axes->begin(), axis, *axis) != axis) return std::nullopt;
  }
  return axes;
}

Ints all_axes(std::int64_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::optional<std::int64_t> axis_of(const Node& node, std::int64_t otherwise) {
  return normal_axis(node.integer("axis", otherwise), node.input(0).rank());
}

std::optional<Shape> dims_given_by_shape(const Node& node) {
  const Shape* shape = node.input(0).shape();
  if (shape == nullptr) return std::nullopt;
  const std::int64_t rank = std::ssize(*shape);
  const auto clamped = [&](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + rank : index, 0, rank);
  };
  const std::int64_t start = clamped(node.integer("start", 0));
  return Shape(shape->begin() + start, shape->begin() + std::max(start, clamped(node.integer("end", rank))));
}

bool means_itself(const Dim& entry, size_t axis, const Value& input) {
  const bool has_axis = input.shape() != nullptr && axis < input.shape()->size();
  return provably_zero_with(entry, has_axis ? (*input.shape())[axis] : Dim());
}

bool needs_allowzero(const Node& node) {
  const std::optional<Shape> target = dims_in(&node.input(1));
  const Shape from = node.input(0).type.shape.value_or(Shape());
  bool is_same = target.has_value();
  for (size_t axis = 0; is_same && axis < target->size(); ++axis) {
    is_same = provably_different((*target)[axis], 0) || (axis < from.size() && from[axis] == (*target)[axis]);
  }
  return !is_same && node.integer("allowzero", 0) != 0;
}

std::optional<Ints> permutation_of(const Node& node) {
  const std::optional<std::int64_t> rank = node.input(0).rank();
  if (const Ints* perm = node.integers("perm")) {
    return std::ranges::is_permutation(*perm, all_axes(rank.value_or(std::ssize(*perm)))) ? std::optional(*perm)
                                                                                          : std::nullopt;
  }
  if (!rank) return std::nullopt;
  Ints reversed = all_axes(*rank);
  std::ranges::reverse(reversed);
  return reversed;
}

std::optional<Ints> reduced_axes(const Node& node) {
  const std::optional<std::int64_t> rank = node.input(0).rank();
  std::optional<Ints> axes = normal_axes(listed_ints(node, "axes", 1, Ints()), rank);
  if (!axes) return std::nullopt;
  if (axes->empty() && node.integer("noop_with_empty_axes", 0) == 0) return all_axes(*rank);
  std::ranges::sort(*axes);
  return axes;
}

Shape reduced_shape(const Shape& shape, const Ints& axes, bool keeps_dims) {
  Shape result;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (!is_reduced || keeps_dims) result.push_back(is_reduced ? 1 : shape[axis]);
  }
  return result;
}

std::optional<Shape> pads_of(const Node& node) {
  const std::optional<std::int64_t> rank = node.input(0).rank();
  const std::optional<Shape> pads = listed_dims(node, "pads", 1);
  const std::optional<Ints> axes = normal_axes(listed_ints(node, "", 3, all_axes(rank.value_or(0))), rank);
  if (!pads || !axes || pads->size() != 2 * axes->size()) return std::nullopt;
  Shape all(2 * *rank, 0);
  for (size_t i = 0; i < axes->size(); ++i) {
    all[(*axes)[i]] = (*pads)[i];
    all[(*axes)[i] + *rank] = (*pads)[i + axes->size()];
  }
  return all;
}

std::optional<Shape> split_sizes(const Node& node) {
  const auto count = std::ssize(node.outputs());
  std::optional<Shape> sizes = listed_dims(node, "split", 1, Shape());
  if (!sizes || !sizes->empty()) return sizes && std::ssize(*sizes) == count ? sizes : std::nullopt;
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  if (!axis || node.integer("num_outputs", count) != count) return std::nullopt;
  const Dim& whole = (*node.input(0).shape())[*axis];
  // Only with num_outputs may the last piece be smaller.
  if (node.attribute("num_outputs") == nullptr) return Shape(count, floor_div(whole, count));
  Shape pieces(count, ceil_div(whole, count));
  pieces.back() = whole - pieces.front() * (count - 1);
  return pieces;
}

std::optional<ClipBounds> clip_bounds(const Node& node) {
  if (node.op == Op::Relu) return ClipBounds{0, INFINITY};
  if (node.op != Op::Clip) return std::nullopt;
  const auto bound = [&](std::string_view attribute, size_t slot, float none) {
    return node.optional_input(slot) != nullptr ? scalar_in(node.optional_input(slot)) : node.real(attribute, none);
  };
  const std::optional<double> low = bound("min", 1, -INFINITY);
  const std::optional<double> high = bound("max", 2, INFINITY);
  return low && high && *low <= *high ? std::optional(ClipBounds{*low, *high}) : std::nullopt;
}

}  // namespace onnxsmith
