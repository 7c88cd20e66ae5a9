#pragma once

#include <cstdint>
#include <optional>

#include "tensor/tensor.h"

namespace onnxsmith {

// Picks and orders the elements of a tensor: the one at (i, j, ...) lies at offset + i * steps[0] + j * steps[1] ...
struct Strides {
  static Strides row_major(Ints shape);

  Strides permuted(const Ints& perm) const;
  std::optional<Strides> broadcast_to(const Ints& target) const;
  void narrow(size_t axis, std::int64_t first, std::int64_t length, std::int64_t step);

  // The same picks with as few axes as possible, and at least one.
  Strides coalesced() const;
  // Where the element with this row-major index lies.
  std::int64_t position(std::int64_t index) const;

  Ints shape;
  Ints steps;
  std::int64_t offset = 0;
};

}  // namespace onnxsmith
