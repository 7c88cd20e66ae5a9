#include "transforms/simplify/rules/reshaping.h"

#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"

namespace onnxsmith {
namespace {

// A -1 fails beside a dim that is 0 at run time, so the others must be known not to be.
std::optional<Ints> constant_target(const Shape* from, const Shape& to) {
  Ints target(to.size());
  size_t wildcards = 0;
  bool may_be_empty = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].constant() > 0) {
      target[axis] = *to[axis].constant();
    } else if (from != nullptr && axis < from->size() && (*from)[axis] == to[axis]) {
      may_be_empty = may_be_empty || !provably_less(0, to[axis]);
    } else {
      target[axis] = -1;
      ++wildcards;
    }
  }
  return wildcards == 0 || (wildcards == 1 && !may_be_empty) ? std::optional(target) : std::nullopt;
}

// The axes of `wide`, all of size 1, without which it is `narrow`.
std::optional<Ints> added_axes(const Shape& narrow, const Shape& wide) {
  Ints axes;
  size_t matched = 0;
  for (size_t axis = 0; axis < wide.size(); ++axis) {
    if (matched < narrow.size() && narrow[matched] == wide[axis]) {
      ++matched;
    } else if (wide[axis] == 1) {
      axes.push_back(static_cast<std::int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == narrow.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

bool only_reshapes(const Node& node) {
  if (node.op != Op::Transpose) return is_reshaping(node.op);
  std::optional<Ints> perm = node.input(0).shape() != nullptr ? permutation_of(node) : std::nullopt;
  if (perm) std::erase_if(*perm, [&](std::int64_t axis) { return (*node.input(0).shape())[axis] == 1; });
  return perm && std::ranges::is_sorted(*perm);
}

const Value* emit_reshaped(Rewriter& rw, const Value& x, const Shape& shape) {
  if (const Shape* from = x.shape()) {
    if (*from == shape) return &x;
    if (const std::optional<Ints> axes = added_axes(*from, shape)) return &emit_with_axes(rw, Op::Unsqueeze, x, *axes);
    if (const std::optional<Ints> axes = added_axes(shape, *from)) return &emit_with_axes(rw, Op::Squeeze, x, *axes);
  }
  if (const std::optional<Ints> target = constant_target(x.shape(), shape))
    return &rw.emit(Op::Reshape, {&x, &rw.list(*target, "shape")});
  const std::optional<Ints> with_zeros = rw.opset() >= 14 ? to_ints(shape) : std::nullopt;
  return with_zeros ? &rw.emit(Op::Reshape, {&x, &rw.list(*with_zeros, "shape")}, {{"allowzero", 1}}) : nullptr;
}

}  // namespace onnxsmith
