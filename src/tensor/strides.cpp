#include "tensor/strides.h"

namespace onnxsmith {

Strides Strides::row_major(Ints shape) {
  Ints steps(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) steps[axis - 2] = steps[axis - 1] * shape[axis - 1];
  return {std::move(shape), std::move(steps)};
}

Strides Strides::permuted(const Ints& perm) const {
  Strides result = *this;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    result.shape[axis] = shape[perm[axis]];
    result.steps[axis] = steps[perm[axis]];
  }
  return result;
}

std::optional<Strides> Strides::broadcast_to(const Ints& target) const {
  if (target.size() < shape.size()) return std::nullopt;
  Strides result{target, Ints(target.size(), 0), offset};
  for (size_t axis = 0, added = target.size() - shape.size(); axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (shape[axis] != target[added + axis]) return std::nullopt;
    result.steps[added + axis] = steps[axis];
  }
  return result;
}

void Strides::narrow(size_t axis, std::int64_t first, std::int64_t length, std::int64_t step) {
  offset += first * steps[axis];
  shape[axis] = length;
  if (length > 1) steps[axis] *= step;
}

Strides Strides::coalesced() const {
  Strides result{{1}, {1}, offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (result.shape.back() != 1 && result.steps.back() != steps[axis] * shape[axis]) {
      result.shape.push_back(1);
      result.steps.push_back(1);
    }
    result.shape.back() *= shape[axis];
    result.steps.back() = steps[axis];
  }
  return result;
}

std::int64_t Strides::position(std::int64_t index) const {
  std::int64_t result = offset;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) result += index % shape[axis] * steps[axis];
  return result;
}

}  // namespace onnxsmith
