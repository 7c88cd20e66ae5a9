#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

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
  struct Bucket {
    std::vector<Value*> few;
    std::unordered_map<std::uint64_t, std::vector<Value*>> rest_by_full_hash;
  };

  std::unordered_map<std::uint64_t, Bucket> by_sample_;
};

}  // namespace onnxsmith
