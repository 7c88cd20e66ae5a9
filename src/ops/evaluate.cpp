#include "ops/evaluate.h"

#include <algorithm>
#include <cmath>

#include "ops/constant.h"
#include "ops/operands.h"
#include "ops/strided_view.h"
#include "ops/traits.h"
#include "tensor/movement.h"
#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kMostComputedElements = 1 << 16;

bool converts_floats(const Node& node) {
  return node.op == Op::Cast && is_float(node.input(0).dtype()) && is_float(node.output().dtype());
}

// In double, and then rounded once, these are exact for float32; Pow is at least as close as a runtime's.
std::optional<double> float_result(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Pow: return std::pow(a, b);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Reciprocal: return 1 / a;
    case Op::Neg: return -a;
    default: return std::nullopt;
  }
}

std::optional<Tensor> compute_floats(const Node& node, const Ints& shape, std::span<const Tensor* const> inputs) {
  if (!float_result(node.op, 1, 1) || !is_float(node.output().dtype())) return std::nullopt;
  const Tensor& a = *inputs.front();
  const Tensor& b = *inputs.back();
  const std::optional<Strides> a_view = Strides::row_major(a.shape()).broadcast_to(shape);
  const std::optional<Strides> b_view = Strides::row_major(b.shape()).broadcast_to(shape);
  if (!a_view || !b_view || !is_arithmetic(b.dtype())) return std::nullopt;
  const std::vector<double> left = a.doubles();
  const std::vector<double> right = b.doubles();
  std::vector<double> numbers(*element_count(shape));
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = *float_result(node.op, left[a_view->position(i)], right[b_view->position(i)]);
  return Tensor::from_doubles(node.output().dtype(), shape, numbers);
}

// Each axis gets one before it, along which nothing changes.
std::optional<Tensor> tiled(const Tensor& x, const Tensor& repeats, const Ints& shape) {
  if (repeats.dtype() != DType::int64 || repeats.count() != x.rank()) return std::nullopt;
  const Strides plain = Strides::row_major(x.shape());
  const Ints counts = repeats.ints();
  Strides view;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    view.shape.insert(view.shape.end(), {counts[axis], plain.shape[axis]});
    view.steps.insert(view.steps.end(), {0, plain.steps[axis]});
  }
  if (element_count(view.shape) != element_count(shape)) return std::nullopt;
  return picked(x, view).reshaped(shape);
}

std::optional<Tensor> scattered(const Tensor& data, const Tensor& indices, const Tensor& updates) {
  const auto depth = static_cast<size_t>(indices.rank() > 0 ? indices.shape().back() : 0);
  if (depth == 0 || depth > data.rank() || indices.dtype() != DType::int64 || updates.dtype() != data.dtype())
    return std::nullopt;
  Ints wanted(indices.shape().begin(), indices.shape().end() - 1);
  wanted.insert(wanted.end(), data.shape().begin() + static_cast<std::ptrdiff_t>(depth), data.shape().end());
  if (updates.shape() != wanted || indices.count() > depth * kMostComputedElements) return std::nullopt;
  const Ints steps = Strides::row_major(data.shape()).steps;
  const size_t width = byte_width(data.dtype());
  const size_t row = steps[depth - 1] * width;
  const Ints places = indices.ints();
  const std::string rows = updates.bytes();
  std::string result = data.bytes();
  for (size_t update = 0; update < places.size() / depth; ++update) {
    std::int64_t offset = 0;
    for (size_t axis = 0; axis < depth; ++axis) {
      const std::optional<std::int64_t> index = normal_axis(places[update * depth + axis], data.shape()[axis]);
      if (!index) return std::nullopt;
      offset += *index * steps[axis];
    }
    std::copy_n(rows.data() + update * row, row, result.data() + offset * width);
  }
  return Tensor(data.dtype(), data.shape(), std::move(result));
}

}  // namespace

bool evaluates_lazily(const Node& node) {
  if (node.optional_output(0) == nullptr) return false;
  if (is_reshaping(node.op) || converts_floats(node)) return true;
  return byte_width(node.output().dtype()) > 0 && (node.op == Op::Concat || strided_view(node, 0));
}

std::optional<Tensor> evaluate(const Node& node, size_t output, std::span<const Tensor* const> inputs) {
  const std::optional<Ints> shape = static_shape(node.output(output));
  if (!shape || inputs.empty() || inputs.front() == nullptr) return std::nullopt;
  const std::uint64_t count = *element_count(*shape);
  const Tensor& x = *inputs.front();
  if (is_reshaping(node.op) || node.op == Op::Identity)
    return count == x.count() ? std::optional(x.reshaped(*shape)) : std::nullopt;
  if (converts_floats(node)) return converted(x, node.output().dtype());
  if (byte_width(x.dtype()) > 0) {
    if (const std::optional<Strides> view = strided_view(node, output)) return picked(x, *view).reshaped(*shape);
    if (node.op == Op::Concat && axis_of(node, 0)) {
      std::vector<Tensor> parts(inputs.size());
      std::ranges::transform(inputs, parts.begin(), [](const Tensor* part) { return *part; });
      return concatenated(parts, *axis_of(node, 0));
    }
  }
  if (count > kMostComputedElements) return std::nullopt;
  // Masks and anchors are made with these, and starting the runtime for them would double the time of a model.
  if (byte_width(x.dtype()) > 0 && count > 0 && x.rank() > 0) {
    if (node.op == Op::Tile && inputs.size() == 2) return tiled(x, *inputs[1], *shape);
    if (node.op == Op::ScatterND && node.text("reduction", "none") == "none")
      return scattered(x, *inputs[1], *inputs[2]);
  }
  if (node.op == Op::ConstantOfShape) {
    const Tensor fill = fill_of(node);
    if (fill.count() != 1 || byte_width(fill.dtype()) == 0) return std::nullopt;
    return picked(fill, *Strides().broadcast_to(*shape));
  }
  return node.op == Op::Cast ? cast_elements(x, node.output().dtype()) : compute_floats(node, *shape, inputs);
}

}  // namespace onnxsmith
