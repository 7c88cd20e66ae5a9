#include "passes/weight_index.h"

#include "tensor/identity.h"

namespace onnxsmith {

void WeightIndex::add(Value& constant) {
  constexpr size_t kFew = 4;
  Bucket& bucket = by_sample_[sample_hash(*constant.constant())];
  (bucket.few.size() < kFew ? bucket.few : bucket.rest_by_full_hash[full_hash(*constant.constant())])
      .push_back(&constant);
}

Value* WeightIndex::find(const Tensor& tensor, const std::function<bool(const Value&)>& test) const {
  const auto first_of = [&](const std::vector<Value*>& candidates) -> Value* {
    for (Value* candidate : candidates) {
      if (candidate->constant() != nullptr && test(*candidate)) return candidate;
    }
    return nullptr;
  };
  const auto bucket = by_sample_.find(sample_hash(tensor));
  if (bucket == by_sample_.end()) return nullptr;
  if (Value* found = first_of(bucket->second.few)) return found;
  const auto& rest = bucket->second.rest_by_full_hash;
  const auto alike = rest.empty() ? rest.end() : rest.find(full_hash(tensor));
  return alike != rest.end() ? first_of(alike->second) : nullptr;
}

}  // namespace onnxsmith
