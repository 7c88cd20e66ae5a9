#include "ir/attribute.h"

#include <algorithm>

#include "base/hash.h"
#include "tensor/identity.h"

namespace onnxsmith {
namespace {

template <class Number>
std::string_view bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

}  // namespace

bool same_value(const Attribute& a, const Attribute& b) {
  return a.kind == b.kind && a.graphs.empty() && a.sparse_tensors.empty() && a.reference == b.reference &&
         a.ints == b.ints && bytes_of(a.floats) == bytes_of(b.floats) && a.strings == b.strings &&
         std::ranges::equal(a.tensors, b.tensors, identical, &StoredTensor::tensor, &StoredTensor::tensor);
}

std::uint64_t hash_of(const Attribute& attribute) {
  std::uint64_t hash = hash_bytes(attribute.name);
  hash = hash_bytes(bytes_of(attribute.ints), hash_bytes(bytes_of(attribute.floats), hash));
  for (const std::string& text : attribute.strings) hash = hash_bytes(text, hash);
  for (const StoredTensor& stored : attribute.tensors) hash = hash_mix(hash, sample_hash(stored.tensor));
  return hash;
}

}  // namespace onnxsmith
