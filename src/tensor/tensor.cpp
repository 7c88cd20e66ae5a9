#include "tensor/tensor.h"

#include <bit>
#include <cstring>
#include <stdexcept>

#include "base/checked.h"

static_assert(std::endian::native == std::endian::little, "tensor bytes are used as ONNX stores them");

namespace onnxsmith {
namespace {

class OwnedBytes final : public ByteSource {
 public:
  explicit OwnedBytes(std::string bytes) : bytes_(std::move(bytes)) {}
  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& /*scratch*/) const override {
    return std::string_view(bytes_).substr(offset, size);
  }

 private:
  std::string bytes_;
};

class MappedBytes final : public ByteSource {
 public:
  explicit MappedBytes(FileRange range) : range_(std::move(range)) {}
  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& /*scratch*/) const override {
    return range_.file->view(range_.offset + offset, size);
  }
  const FileRange* file_range() const override { return &range_; }

 private:
  FileRange range_;
};

// Calls `visit` with a value of the C++ type that stores the elements.
template <class Visit>
void with_storage_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
    case DType::boolean:
    case DType::uint8: return visit(std::uint8_t{});
    case DType::int8: return visit(std::int8_t{});
    case DType::float16:
    case DType::bfloat16:
    case DType::uint16: return visit(std::uint16_t{});
    case DType::int16: return visit(std::int16_t{});
    case DType::uint32: return visit(std::uint32_t{});
    case DType::int32: return visit(std::int32_t{});
    case DType::uint64: return visit(std::uint64_t{});
    case DType::int64: return visit(std::int64_t{});
    default: throw std::logic_error("elements of this type are not numbers");
  }
}

template <class Number>
std::vector<Number> decode(DType dtype, std::string_view bytes) {
  std::vector<Number> numbers;
  with_storage_type(dtype, [&](auto element) {
    numbers.resize(bytes.size() / sizeof element);
    for (size_t i = 0; i < numbers.size(); ++i) {
      std::memcpy(&element, bytes.data() + i * sizeof element, sizeof element);
      numbers[i] = static_cast<Number>(+element);
    }
  });
  for (size_t i = 0; dtype == DType::boolean && i < numbers.size(); ++i) numbers[i] = numbers[i] != 0;
  return numbers;
}

template <class Number>
std::string encode(DType dtype, std::span<const Number> numbers) {
  std::string bytes(numbers.size() * byte_width(dtype), '\0');
  const auto store = [&](auto convert) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      const auto element = convert(numbers[i]);
      std::memcpy(bytes.data() + i * sizeof element, &element, sizeof element);
    }
  };
  if (dtype == DType::boolean) {
    store([](Number number) { return number != 0; });
  } else if (is_half(dtype)) {
    store([&](Number number) { return encode_half(dtype, static_cast<double>(number)); });
  } else {
    with_storage_type(
        dtype, [&]<class Element>(Element) { store([](Number number) { return static_cast<Element>(number); }); });
  }
  return bytes;
}

}  // namespace

std::optional<std::uint64_t> element_count(std::span<const std::int64_t> shape) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 55;
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; })) return std::nullopt;
  // Zeros are set aside so that no product of some of the dims can overflow either.
  std::optional<std::int64_t> count = 1;
  for (const std::int64_t dim : shape) {
    count = checked_multiply(*count, std::max<std::int64_t>(dim, 1));
    if (!count || *count > kMostElements) return std::nullopt;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : *count;
}

Tensor::Tensor(DType dtype, Ints shape, std::shared_ptr<const ByteSource> source)
    : dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_).value()), source_(std::move(source)) {}

Tensor::Tensor(DType dtype, Ints shape, std::string bytes)
    : Tensor(dtype, std::move(shape), std::make_shared<OwnedBytes>(std::move(bytes))) {}

Tensor::Tensor(DType dtype, Ints shape, FileRange range)
    : Tensor(dtype, std::move(shape), std::make_shared<MappedBytes>(std::move(range))) {}

Tensor::Tensor(Ints shape, std::vector<std::string> strings)
    : dtype_(DType::string),
      shape_(std::move(shape)),
      count_(strings.size()),
      strings_(std::make_shared<std::vector<std::string>>(std::move(strings))) {}

Tensor Tensor::from_ints(DType dtype, Ints shape, std::span<const std::int64_t> numbers) {
  return {dtype, std::move(shape), encode(dtype, numbers)};
}

Tensor Tensor::from_doubles(DType dtype, Ints shape, std::span<const double> numbers) {
  return {dtype, std::move(shape), encode(dtype, numbers)};
}

Tensor Tensor::list(std::span<const std::int64_t> numbers) {
  return from_ints(DType::int64, {std::ssize(numbers)}, numbers);
}

std::uint64_t Tensor::byte_size() const {
  if (!strings_) return byte_size_of(dtype_, count_);
  std::uint64_t size = 0;
  for (const std::string& text : *strings_) size += text.size();
  return size;
}

Tensor Tensor::reshaped(Ints shape) const {
  if (element_count(shape) != count_) throw std::logic_error("a reshape changes the element count");
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

std::string Tensor::bytes() const {
  std::string result;
  result.reserve(byte_size());
  for_each_chunk([&](std::string_view chunk) { result += chunk; });
  return result;
}

Ints Tensor::ints() const {
  std::string scratch;
  return decode<std::int64_t>(dtype_, view(0, byte_size(), scratch));
}

std::vector<double> Tensor::doubles() const {
  std::string scratch;
  return decode_doubles(dtype_, view(0, byte_size(), scratch));
}

std::vector<double> decode_doubles(DType dtype, std::string_view bytes) {
  std::vector<double> numbers = decode<double>(dtype, bytes);
  if (is_half(dtype)) {
    for (double& number : numbers) number = decode_half(dtype, static_cast<std::uint16_t>(number));
  }
  return numbers;
}

std::string encode_doubles(DType dtype, std::span<const double> numbers) { return encode(dtype, numbers); }

}  // namespace onnxsmith
