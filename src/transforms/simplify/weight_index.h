#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <functional>

#include "ir/value.h"

namespace onnxsmith {

// Finds the constants that may equal a tensor, reading as little as it can: first by a sample of the bytes and, where
// many share a sample, as sparse matrices do, by a hash of all of them. The caller's full comparison decides.
class WeightIndex {
 public:
  void add(Value& constant);
  // The first constant, of those that may equal `tensor`, that passes the test.
  Value* find(const Tensor& tensor, const std::function<bool(const Value&)>& test) const;

 private:
  using Table = absl::flat_hash_map<std::uint64_t, absl::InlinedVector<Value*, 1>>;

  Table by_sample_;     // the first few of each sample
  Table by_full_hash_;  // the rest
};

}  // namespace onnxsmith
