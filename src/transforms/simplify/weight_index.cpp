#include "transforms/simplify/weight_index.h"

#include "tensor/identity.h"

namespace onnxsmith {

namespace {

constexpr size_t kFew = 4;

}  // namespace

void WeightIndex::add(Value& constant) {
  auto& alike = by_sample_[sample_hash(*constant.constant())];
  if (alike.size() < kFew) {
    alike.push_back(&constant);
  } else {
    by_full_hash_[full_hash(*constant.constant())].push_back(&constant);
  }
}

Value* WeightIndex::find(const Tensor& tensor, const std::function<bool(const Value&)>& test) const {
  const auto first_of = [&](const Table::mapped_type& candidates) -> Value* {
    for (Value* candidate : candidates) {
      if (candidate->constant() != nullptr && test(*candidate)) return candidate;
    }
    return nullptr;
  };
  const auto alike = by_sample_.find(sample_hash(tensor));
  if (alike == by_sample_.end()) return nullptr;
  if (Value* found = first_of(alike->second); found != nullptr || alike->second.size() < kFew) return found;
  const auto rest = by_full_hash_.find(full_hash(tensor));
  return rest != by_full_hash_.end() ? first_of(rest->second) : nullptr;
}

}  // namespace onnxsmith
