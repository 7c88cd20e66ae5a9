// Shapes of the operators that make, move and pick elements.

#include <algorithm>
#include <cmath>

#include "infer/shape_rules.h"
#include "ir/limits.h"
#include "ops/operands.h"
#include "ops/slice.h"

namespace onnxsmith {
namespace {

std::optional<Shape> unknown_dims_like(const Value& value) {
  return value.shape() != nullptr ? std::optional(Shape(value.shape()->size())) : std::nullopt;
}

std::optional<Shape> shape_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  if (node.op == Op::Size) return Shape();
  const std::optional<Shape> dims = dims_given_by_shape(node);
  return Shape{dims ? Dim(std::ssize(*dims)) : Dim()};
}

bool shares_symbol(const Dim& a, const Dim& b) {
  return a.any_symbol(
      [&](const Symbol& symbol) { return b.any_symbol([&](const Symbol& other) { return &other == &symbol; }); });
}

// Whether a computed entry could come out as 0 and so copy a dim that is not 0, in a run that succeeds.
bool may_copy_unawares(const Node& node, const Shape& target, size_t axis) {
  const Dim& entry = target[axis];
  const Shape* input = node.input(0).shape();
  if (node.integer("allowzero", 0) != 0 || entry.constant() || means_itself(entry, axis, node.input(0))) return false;
  if (input == nullptr) return true;
  if (axis >= input->size()) return false;
  if (!provably_zero_with(entry, product(*input))) return true;
  // The input is then empty, so another entry must make the result so. Sizes that have nothing in common are not
  // taken to be 0 at once: see docs/rewrites.md.
  for (size_t other = 0; other < target.size(); ++other) {
    const Dim& size = target[other] == 0 && other < input->size() ? (*input)[other] : target[other];
    if (other != axis && (!provably_at_most(0, size) || size == 0 || shares_symbol(size, entry))) return true;
  }
  return false;
}

std::optional<Shape> reshape_shape(const Node& node, size_t /*output*/, Facts& facts) {
  std::optional<Shape> shape = dims_in(&node.input(1));
  if (!shape || shape->size() > kMaxRank) return std::nullopt;
  const Shape* input = node.input(0).shape();
  const Dim count = input != nullptr ? product(*input) : Dim();
  const Shape target = *shape;
  const auto may_be_negative = [&](const Dim& dim) {
    return !provably_at_most(0, dim) && (input == nullptr || std::ranges::find(*input, dim) == input->end());
  };
  Dim* wildcard = nullptr;
  Dim others = 1;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    Dim& dim = (*shape)[axis];
    if (dim == -1 && wildcard == nullptr) {
      wildcard = &dim;
      continue;
    }
    if (dim == 0 && node.integer("allowzero", 0) == 0) {
      dim = input != nullptr && axis < input->size() ? (*input)[axis] : Dim();
    } else if (may_be_negative(dim) || may_copy_unawares(node, target, axis)) {
      dim = Dim();
    }
    others = others * dim;
  }
  if (wildcard == nullptr) {
    if (count.constant() && others.constant()) facts.require_equal(count, others);
    return shape;
  }
  // Beside a -1, an entry of 0 copies a dim, and only a result of 0 is an error. With allowzero, ONNX Runtime takes it.
  for (size_t axis = 0; input != nullptr && axis < shape->size(); ++axis) {
    const Dim& dim = (*shape)[axis];
    if (node.integer("allowzero", 0) == 0 && axis < input->size() && dim == (*input)[axis]) facts.require_positive(dim);
  }
  if (count.constant() && others.constant() && others != 0 && !exact_div(count, others).is_known()) {
    facts.contradict("its input does not divide into the target shape");
  }
  *wildcard = exact_div(count, others).is_known()     ? exact_div(count, others)
              : count.constant() && others.constant() ? Dim()
                                                      : floor_div(count, others);
  return shape;
}

std::optional<Shape> flatten_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const Shape* input = node.input(0).shape();
  const std::int64_t given = node.integer("axis", 1);
  if (input == nullptr || given < -std::ssize(*input) || given > std::ssize(*input)) return Shape(2);
  const size_t axis = given < 0 ? given + input->size() : given;
  return Shape{product(std::span(*input).first(axis)), product(std::span(*input).subspan(axis))};
}

std::optional<Shape> squeeze_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const std::optional<Ints> axes = normal_axes(listed_ints(node, "axes", 1, Ints()), node.input(0).rank());
  // Runtimes disagree on whether an empty list means "none" or "all".
  if (!axes || (axes->empty() && (node.optional_input(1) != nullptr || node.attribute("axes") != nullptr)))
    return std::nullopt;
  Shape shape;
  for (std::int64_t axis = 0; axis < *node.input(0).rank(); ++axis) {
    const Dim& dim = (*node.input(0).shape())[axis];
    if (axes->empty() && dim != 1 && !provably_different(dim, 1)) return std::nullopt;
    if (axes->empty() ? dim != 1 : std::ranges::count(*axes, axis) == 0) {
      shape.push_back(dim);
    } else if (dim.constant()) {
      facts.require_equal(dim, 1);
    }
  }
  return shape;
}

std::optional<Shape> unsqueeze_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  std::optional<Shape> shape = node.input(0).type.shape;
  std::optional<Ints> axes = listed_ints(node, "axes", 1);
  if (!shape || !axes || shape->size() + axes->size() > kMaxRank) return std::nullopt;
  axes = normal_axes(axes, std::ssize(*shape) + std::ssize(*axes));
  if (!axes) return std::nullopt;
  std::ranges::sort(*axes);
  for (const std::int64_t axis : *axes) shape->insert(shape->begin() + axis, 1);
  return shape;
}

std::optional<Shape> transpose_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const std::optional<Ints> perm = permutation_of(node);
  const Shape* input = node.input(0).shape();
  if (!perm && input != nullptr) facts.contradict("its perm does not fit the rank of its input");
  if (!perm) return std::nullopt;
  Shape shape(perm->size());
  for (size_t axis = 0; input != nullptr && axis < shape.size(); ++axis) shape[axis] = (*input)[(*perm)[axis]];
  return shape;
}

std::optional<Shape> concat_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const auto ranked = std::ranges::find_if(node.inputs(), [](const Value* input) { return input->shape() != nullptr; });
  if (ranked == node.inputs().end()) return std::nullopt;
  const std::int64_t rank = *(*ranked)->rank();
  const std::optional<std::int64_t> joined = normal_axis(node.integer("axis", 0), rank);
  if (!joined) return std::nullopt;
  Shape shape(rank);
  shape[*joined] = 0;
  for (const Value* input : node.inputs()) {
    if (input->rank().value_or(rank) != rank) {
      facts.contradict("its inputs differ in rank");
      return std::nullopt;
    }
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const Dim dim = input->shape() != nullptr ? (*input->shape())[axis] : Dim();
      shape[axis] = axis == *joined ? shape[axis] + dim : facts.require_equal(shape[axis], dim);
    }
  }
  return shape;
}

std::optional<Shape> slice_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const auto slices = sliced_axes(node);
  if (!slices) return unknown_dims_like(node.input(0));
  Shape shape = *node.input(0).shape();
  for (const SlicedAxis& slice : *slices) {
    if (slice.start == 0) facts.expect_equal(shape[slice.axis], slice.end);
    shape[slice.axis] = slice.length;
  }
  return shape;
}

std::optional<Shape> gather_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  const Shape* indices = node.input(1).shape();
  if (!axis || indices == nullptr) return std::nullopt;
  Shape shape = *node.input(0).shape();
  shape.insert(shape.erase(shape.begin() + *axis), indices->begin(), indices->end());
  return shape;
}

std::optional<Shape> expand_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const std::optional<Shape> target = dims_in(&node.input(1));
  if (!target || node.input(0).shape() == nullptr) return std::nullopt;
  return broadcast_shapes(*node.input(0).shape(), *target, facts);
}

std::optional<Shape> tile_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  std::optional<Shape> shape = dims_in(&node.input(1));
  if (!shape || node.input(0).rank() != std::ssize(*shape)) return unknown_dims_like(node.input(0));
  std::ranges::transform(*shape, *node.input(0).shape(), shape->begin(), std::multiplies());
  return shape;
}

std::optional<Shape> pad_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const std::optional<Shape> pads = pads_of(node);
  if (!pads) return unknown_dims_like(node.input(0));
  Shape shape = *node.input(0).shape();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = shape[axis] + (*pads)[axis] + (*pads)[axis + shape.size()];
  return shape;
}

std::optional<Shape> constant_of_shape_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  return dims_in(&node.input(0));
}

std::optional<Shape> range_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  Shape bounds;
  for (const Value* input : node.inputs()) {
    const Contents* contents = contents_of(*input);
    if (contents != nullptr && contents->items.size() == 1 && contents->denominator == 1)
      bounds.push_back(contents->items.front());
  }
  if (bounds.size() == 3 && bounds[2].constant()) {
    const Dim sign = *bounds[2].constant() < 0 ? -1 : 1;
    return Shape{ceil_div(max((bounds[1] - bounds[0]) * sign, 0), bounds[2] * sign)};
  }
  const double steps = (scalar_in(&node.input(1)).value_or(NAN) - scalar_in(&node.input(0)).value_or(NAN)) /
                       scalar_in(&node.input(2)).value_or(NAN);
  // Close to a whole number, the length depends on the precision that a runtime works in.
  const bool is_clear =
      std::abs(steps) < 1e5 && (steps == std::round(steps) || std::abs(steps - std::round(steps)) > 0.05);
  return Shape{is_clear ? Dim(std::max<std::int64_t>(std::llround(std::ceil(steps)), 0)) : Dim()};
}

std::optional<Shape> block_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  if (node.input(0).rank() != 4) return Shape(4);
  const Shape& input = *node.input(0).shape();
  const Dim block = node.integer("blocksize", 0);
  if (node.op == Op::DepthToSpace)
    return Shape{input[0], floor_div(input[1], block * block), input[2] * block, input[3] * block};
  return Shape{input[0], input[1] * block * block, floor_div(input[2], block), floor_div(input[3], block)};
}

}  // namespace

std::vector<std::optional<Shape>> split_shapes(const Node& node) {
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  std::vector<std::optional<Shape>> shapes(node.outputs().size());
  if (!axis) return shapes;
  const std::optional<Shape> sizes = split_sizes(node);
  for (size_t slot = 0; slot < shapes.size(); ++slot) {
    shapes[slot] = *node.input(0).shape();
    (*shapes[slot])[*axis] = sizes ? (*sizes)[slot] : Dim();
  }
  return shapes;
}

std::vector<ShapeRuleEntry> movement_shape_rules() {
  return {
      {{Op::Shape, Op::Size}, shape_shape},
      {{Op::Reshape}, reshape_shape},
      {{Op::Flatten}, flatten_shape},
      {{Op::Squeeze}, squeeze_shape},
      {{Op::Unsqueeze}, unsqueeze_shape},
      {{Op::Transpose}, transpose_shape},
      {{Op::Concat}, concat_shape},

      {{Op::Slice}, slice_shape},
      {{Op::Gather}, gather_shape},
      {{Op::Expand}, expand_shape},
      {{Op::Tile}, tile_shape},
      {{Op::Pad}, pad_shape},
      {{Op::ConstantOfShape}, constant_of_shape_shape},
      {{Op::Range}, range_shape},
      {{Op::DepthToSpace, Op::SpaceToDepth}, block_shape},
  };
}

}  // namespace onnxsmith
