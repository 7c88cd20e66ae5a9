#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/text.h"
#include "ir/limits.h"
#include "verify/samples/numpy_files.h"

namespace onnxsmith {
namespace {

void require(bool condition, const std::string& problem) {
  if (!condition) throw std::invalid_argument(problem);
}

// The header is a Python dict literal with three known keys.
std::string_view entry(std::string_view header, std::string_view key, char opening, char closing) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find(opening, colon);
  const size_t end = start == std::string_view::npos ? start : header.find(closing, start + 1);
  require(end != std::string_view::npos, "its header has no valid " + std::string(key));
  return header.substr(start + 1, end - start - 1);
}

DType dtype_of(std::string_view code) {
  constexpr std::pair<std::string_view, DType> kCodes[] = {
      {"f2", DType::float16}, {"f4", DType::float32}, {"f8", DType::float64}, {"i1", DType::int8},
      {"i2", DType::int16},   {"i4", DType::int32},   {"i8", DType::int64},   {"u1", DType::uint8},
      {"u2", DType::uint16},  {"u4", DType::uint32},  {"u8", DType::uint64},  {"b1", DType::boolean}};
  const auto* found = std::ranges::find(kCodes, code, &std::pair<std::string_view, DType>::first);
  require(found != std::end(kCodes),
          "its element type " + quote(code) + " is not supported; save numbers, bools or str");
  return found->second;
}

Ints shape_of(std::string_view tuple) {
  Ints shape;
  for (const std::string_view item : split(tuple, ',')) {
    if (!trim(item).empty()) shape.push_back(parse_integer(trim(item)).value_or(-1));
  }
  require(shape.size() <= kMaxRank && element_count(shape).has_value(), "its shape is invalid");
  return shape;
}

std::string to_row_major(const std::string& bytes, const Ints& shape, size_t width) {
  std::string result(bytes.size(), '\0');
  for (size_t source = 0; source < bytes.size() / width; ++source) {
    size_t target = 0;
    size_t rest = source;
    for (const std::int64_t dim : shape) {
      target = target * dim + rest % dim;
      rest /= dim;
    }
    std::memcpy(result.data() + target * width, bytes.data() + source * width, width);
  }
  return result;
}

std::string utf8_from_utf32(std::string_view units) {
  std::string text;
  for (; !units.empty(); units.remove_prefix(4)) {
    std::uint32_t code = 0;
    std::memcpy(&code, units.data(), 4);
    if (code == 0) break;
    const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(trailing == 0 ? code : (0xff80U >> trailing) | code >> (6 * trailing));
    for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
  }
  return text;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  require(bytes.size() >= 12 && bytes.starts_with("\x93NUMPY"), "it is not a NumPy array");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  std::uint32_t header_size = 0;
  std::memcpy(&header_size, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  require(header_size <= bytes.size(), "it is truncated");
  const std::string_view header = bytes.substr(0, header_size);
  bytes.remove_prefix(header_size);

  const std::string_view descriptor = entry(header, "descr", '\'', '\'');
  require(descriptor.size() >= 2, "its element type is invalid");
  const bool is_unicode = descriptor[1] == 'U';
  const bool is_text = is_unicode || descriptor[1] == 'S';
  const DType dtype = is_text ? DType::string : dtype_of(descriptor.substr(1));
  const size_t unit = is_unicode ? 4 : is_text ? 1 : byte_width(dtype);
  const std::int64_t units = is_text ? parse_integer(descriptor.substr(2)).value_or(0) : 1;
  require(units >= 1 && units < 1 << 24, "its element type is invalid");
  const size_t width = unit * units;
  Ints shape = shape_of(entry(header, "shape", '(', ')'));
  const std::uint64_t count = *element_count(shape);
  require(count <= bytes.size() / width, "it is truncated");

  std::string data(bytes.substr(0, count * width));
  for (size_t i = 0; descriptor[0] == '>' && i < data.size(); i += unit) std::reverse(&data[i], &data[i] + unit);
  if (trim(entry(header, "fortran_order", ':', ',')) == "True") data = to_row_major(data, shape, width);
  if (!is_text) return {dtype, std::move(shape), std::move(data)};
  std::vector<std::string> strings(count);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view padded = std::string_view(data).substr(i * width, width);
    strings[i] =
        is_unicode ? utf8_from_utf32(padded) : std::string(padded.substr(0, padded.find_last_not_of('\0') + 1));
  }
  return {std::move(shape), std::move(strings)};
}

}  // namespace onnxsmith
