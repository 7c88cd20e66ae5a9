#include "format/tensor_reader.h"

#include <algorithm>
#include <functional>

#include "base/fail.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "ir/limits.h"

namespace onnxsmith {
namespace {

// Smaller tensors are copied: they are read often, and a mapping would keep a whole page for each.
constexpr size_t kSmallestMapped = 1024;

struct TensorMessage {
  Ints shape;
  std::int64_t type_code = 0;
  std::optional<std::string_view> raw;
  std::vector<std::string_view> reals;  // float_data and double_data, which are laid out as raw data is
  Ints integers;
  std::vector<std::string> strings;
  std::vector<std::string_view> external_entries;
  bool is_external = false;
};

TensorMessage scan(std::string_view message, StoredTensor& stored) {
  namespace f = field::tensor;
  TensorMessage parts;
  for (const Field& field : Fields(message)) {
    switch (field.number) {
      case f::dims: field.append_integers(parts.shape); break;
      case f::data_type: parts.type_code = field.integer(); break;
      case f::name: stored.name = field.bytes(); break;
      case f::raw_data: parts.raw = field.bytes(); break;
      case f::float_data: parts.reals.push_back(field.fixed_width_bytes(4)); break;
      case f::double_data: parts.reals.push_back(field.fixed_width_bytes(8)); break;
      case f::int32_data:
      case f::int64_data:
      case f::uint64_data: field.append_integers(parts.integers); break;
      case f::string_data: parts.strings.emplace_back(field.bytes()); break;
      case f::external_data: parts.external_entries.push_back(field.bytes()); break;
      case f::data_location: parts.is_external = field.integer() == 1; break;
      case f::segment: fail_input("a tensor is split into segments, which no runtime reads\nExport the model again.");
      default: stored.extra += field.encoded;
    }
  }
  return parts;
}

std::uint64_t checked_count(const Ints& shape, std::string_view name) {
  if (shape.size() > kMaxRank) {
    fail_input("the tensor {} has rank {}, over the limit of {}\nExport the model again.", quote(name), shape.size(),
               kMaxRank);
  }
  if (const auto count = element_count(shape)) return *count;
  const bool negative = std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; });
  fail_input("the tensor {} has the shape {}, {}\nThe file is damaged. Download or export it again.", quote(name),
             format_dims(shape), negative ? "with a negative dim" : "which is too large to exist");
}

std::string pack_six_bits(const Ints& integers) {
  std::string bytes((integers.size() * 6 + 7) / 8, '\0');
  for (size_t bit = 0; bit < integers.size() * 6; ++bit) {
    if ((integers[bit / 6] >> bit % 6 & 1) != 0) bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | 1 << bit % 8);
  }
  return bytes;
}

// Each number holds one element, or one byte of those that have 2 or 4 bits.
std::string pack(const Ints& integers, DType dtype) {
  if (bit_width(dtype) == 6) return pack_six_bits(integers);
  const size_t width = std::clamp<size_t>(byte_width(dtype), 1, sizeof(std::int64_t));
  std::string bytes;
  bytes.reserve(integers.size() * width);
  for (const std::int64_t& number : integers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

}  // namespace

// A message that was joined from its parts lies elsewhere.
bool TensorReader::is_mapped(std::string_view bytes) const {
  return file_ && bytes.size() >= kSmallestMapped && std::less_equal()(file_->bytes().data(), bytes.data()) &&
         std::less()(bytes.data(), file_->bytes().data() + file_->bytes().size());
}

void TensorReader::touch(std::string_view message) const {
  if (!is_mapped(message)) return;
  file_->touch(message.substr(0, 1));
  file_->touch(message.substr(message.size() - 1));
}

Tensor TensorReader::keep(DType dtype, Ints shape, std::string_view bytes) const {
  if (!is_mapped(bytes)) return {dtype, std::move(shape), std::string(bytes)};
  return {dtype, std::move(shape),
          FileRange{file_, static_cast<std::uint64_t>(bytes.data() - file_->bytes().data()), bytes.size()}};
}

StoredTensor TensorReader::read(std::string_view message) const {
  touch(message);
  StoredTensor stored;
  TensorMessage parts = scan(message, stored);
  const DType dtype = dtype_from_code(parts.type_code);
  if (dtype == DType::undefined) {
    fail_input("the tensor {} has the unknown element type {}\nThe file is damaged, or needs a newer onnxsmith.",
               quote(stored.name), parts.type_code);
  }
  const std::uint64_t count = checked_count(parts.shape, stored.name);
  const auto require = [&](std::uint64_t needed, std::uint64_t held, std::string_view unit) {
    if (needed == held) return;
    fail_input("the tensor {} ({}{}) needs {} but holds {}\nThe file is damaged. Download or export it again.",
               quote(stored.name), name_of(dtype), format_dims(parts.shape), counted(needed, unit), with_commas(held));
  };

  const std::uint64_t size = byte_size_of(dtype, count);
  if (dtype == DType::string) {
    require(count, parts.strings.size(), "element");
    stored.tensor = Tensor(std::move(parts.shape), std::move(parts.strings));
  } else if (parts.is_external) {
    stored.tensor = Tensor(dtype, std::move(parts.shape), external_.locate(stored.name, parts.external_entries, size));
  } else if ((parts.raw && !parts.raw->empty()) || parts.reals.size() == 1) {
    const std::string_view bytes = parts.raw && !parts.raw->empty() ? *parts.raw : parts.reals.front();
    require(size, bytes.size(), "byte");
    stored.tensor = keep(dtype, std::move(parts.shape), bytes);
  } else {
    std::string bytes = pack(parts.integers, dtype);
    for (const std::string_view piece : parts.reals) bytes += piece;
    require(size, bytes.size(), "byte");
    stored.tensor = Tensor(dtype, std::move(parts.shape), std::move(bytes));
  }
  return stored;
}

SparseTensor TensorReader::read_sparse(std::string_view message) const {
  SparseTensor sparse;
  for (const Field& field : Fields(message)) {
    if (field.number == field::sparse::dims) {
      field.append_integers(sparse.shape);
    } else if (field.number > field::sparse::dims) {
      sparse.extra += field.encoded;
    }
  }
  std::string scratch;
  sparse.values = read(find_message(message, field::sparse::values, scratch));
  const std::string_view indices = find_message(message, field::sparse::indices, scratch);
  sparse.indices = indices.empty() ? StoredTensor{Tensor::list({})} : read(indices);
  checked_count(sparse.shape, sparse.values.name);
  return sparse;
}

}  // namespace onnxsmith
