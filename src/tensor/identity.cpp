#include "tensor/identity.h"

#include "base/hash.h"
#include "tensor/kernels.h"
#include "tensor/recipes.h"

namespace onnxsmith {

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() == DType::string) return a.strings() == b.strings();
  if (a.shares_bytes_with(b)) return true;
  std::string a_scratch;
  std::string b_scratch;
  for (std::uint64_t done = 0, size = a.byte_size(); done < size; done += Tensor::kChunkBytes) {
    const std::uint64_t chunk = std::min(Tensor::kChunkBytes, size - done);
    if (!equal_bytes(a.view(done, chunk, a_scratch), b.view(done, chunk, b_scratch))) return false;
  }
  return true;
}

bool is_transpose_of(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || b.shape() != Ints{a.shape()[1], a.shape()[0]}) return false;
  const std::uint64_t width = byte_width(a.dtype());
  const std::uint64_t rows = a.shape()[0];
  const std::uint64_t columns = a.shape()[1];
  std::string a_scratch;
  std::string b_scratch;
  for (std::uint64_t row = 0; row < rows; row += rows_per_band(a)) {
    const std::uint64_t height = std::min(rows_per_band(a), rows - row);
    for (std::uint64_t column = 0; column < columns; column += rows_per_band(b)) {
      const std::uint64_t breadth = std::min(rows_per_band(b), columns - column);
      const auto a_band =
          a.view((row * columns + column) * width, ((height - 1) * columns + breadth) * width, a_scratch);
      const auto b_band = b.view((column * rows + row) * width, ((breadth - 1) * rows + height) * width, b_scratch);
      if (!equals_transposed({a_band.data(), columns * width, height, breadth, width}, b_band.data(), rows * width)) {
        return false;
      }
    }
  }
  return true;
}

std::uint64_t layout_hash(const Tensor& tensor) {
  auto hash = static_cast<std::uint64_t>(tensor.dtype());
  for (const std::int64_t dim : tensor.shape()) hash = hash_mix(hash, dim);
  return hash;
}

namespace {

std::uint64_t hash_of_stretches(const Tensor& tensor, std::uint64_t count, std::uint64_t bytes) {
  const std::uint64_t size = tensor.byte_size();
  if (tensor.dtype() == DType::string || size <= 16 * count * bytes) return full_hash(tensor);
  std::uint64_t hash = layout_hash(tensor);
  std::string scratch;
  // Not at simple fractions, where rows begin.
  for (std::uint64_t i = 0; i < count; ++i)
    hash = hash_bytes(tensor.view(size / count * i * 10 / 13 / bytes * bytes, bytes, scratch), hash);
  return hash;
}

}  // namespace

std::uint64_t sample_hash(const Tensor& tensor) { return hash_of_stretches(tensor, 2, 32); }

std::uint64_t wide_sample_hash(const Tensor& tensor) { return hash_of_stretches(tensor, 8, 2048); }

std::uint64_t full_hash(const Tensor& tensor) {
  std::uint64_t hash = layout_hash(tensor);
  if (tensor.dtype() == DType::string) {
    for (const std::string& text : tensor.strings()) hash = hash_bytes(text, hash);
  } else {
    tensor.for_each_chunk([&](std::string_view chunk) { hash = hash_bytes(chunk, hash); });
  }
  return hash;
}

}  // namespace onnxsmith
