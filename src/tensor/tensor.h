#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "platform/mapped_file.h"
#include "tensor/dtype.h"

namespace onnxsmith {

using Ints = std::vector<std::int64_t>;

// Nothing if a dim is negative, or the count is too large for its bytes to be counted.
std::optional<std::uint64_t> element_count(std::span<const std::int64_t> shape);
inline std::uint64_t byte_size_of(DType dtype, std::uint64_t count) { return (count * bit_width(dtype) + 7) / 8; }

// Where the bytes of a Tensor come from.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // The range holds whole elements. The result lies in the source or in `scratch`.
  virtual std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const = 0;
  virtual const FileRange* file_range() const { return nullptr; }
  virtual int recipe_depth() const { return 0; }
};

// An immutable tensor whose bytes may not exist yet.
//
// The bytes are a range of a mapped file, an owned buffer, or a recipe over other tensors. Copies are cheap, share
// storage and keep the mapping alive. Only view() and what is built on it touch the bytes, and nothing is cached, so
// a second read of a recipe pays again. Bytes can sit at any address: never cast them to a typed pointer.
class Tensor {
 public:
  Tensor() = default;
  // The shape must be valid, and the bytes as many as it needs.
  Tensor(DType dtype, Ints shape, std::shared_ptr<const ByteSource> source);
  Tensor(DType dtype, Ints shape, std::string bytes);
  Tensor(DType dtype, Ints shape, FileRange range);
  Tensor(Ints shape, std::vector<std::string> strings);

  // For arithmetic types. Numbers are converted as by a C++ cast, and floats are rounded once.
  static Tensor from_ints(DType dtype, Ints shape, std::span<const std::int64_t> numbers);
  static Tensor from_doubles(DType dtype, Ints shape, std::span<const double> numbers);
  // A 1-D int64 tensor.
  static Tensor list(std::span<const std::int64_t> numbers);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  std::uint64_t count() const { return count_; }
  // For strings, the sum of their lengths.
  std::uint64_t byte_size() const;

  // The same elements in another shape of the same count.
  Tensor reshaped(Ints shape) const;

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const {
    return source_->view(offset, size, scratch);
  }
  // Calls `take` with successive pieces of the bytes, each small enough to stay in cache.
  template <class Take>
  void for_each_chunk(Take take) const {
    std::string scratch;
    for (std::uint64_t done = 0, size = byte_size(); done < size; done += kChunkBytes) {
      take(view(done, std::min(kChunkBytes, size - done), scratch));
    }
  }
  const FileRange* file_range() const { return source_ ? source_->file_range() : nullptr; }
  int recipe_depth() const { return source_ ? source_->recipe_depth() : 0; }
  bool shares_bytes_with(const Tensor& other) const { return source_ && source_ == other.source_; }

  // These copy everything: mind the size.
  std::string bytes() const;
  Ints ints() const;                    // integer types and bool
  std::vector<double> doubles() const;  // arithmetic types
  const std::vector<std::string>& strings() const { return *strings_; }

  static constexpr std::uint64_t kChunkBytes = std::uint64_t{1} << 20;

 private:
  DType dtype_ = DType::undefined;
  Ints shape_;
  std::uint64_t count_ = 0;
  std::shared_ptr<const ByteSource> source_;
  std::shared_ptr<const std::vector<std::string>> strings_;
};

// Between elements of an arithmetic type and numbers.
std::vector<double> decode_doubles(DType dtype, std::string_view bytes);
std::string encode_doubles(DType dtype, std::span<const double> numbers);

}  // namespace onnxsmith
