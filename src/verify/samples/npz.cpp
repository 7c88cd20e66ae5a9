// The part of the zip format that numpy.savez writes: stored or deflated entries, with 64-bit sizes where needed.

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "verify/samples/numpy_files.h"

namespace onnxsmith {
namespace {

constexpr std::uint64_t kIn64BitField = 0xffffffff;

[[noreturn]] void refuse() { throw std::invalid_argument("it is a truncated or damaged archive"); }

std::string_view part(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse();
  return bytes.substr(offset, size);
}

std::uint64_t number(std::string_view bytes, std::uint64_t offset, size_t width) {
  std::uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, width).data(), width);
  return value;
}

// The output grows as it is produced, so a false size in the directory allocates nothing.
std::string inflated(std::string_view packed, std::uint64_t size) {
  constexpr size_t kStep = size_t{1} << 20;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) refuse();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::string bytes;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (status != Z_OK || stream.total_out > size) refuse();
    bytes.resize(stream.total_out + kStep);
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + stream.total_out);
    stream.avail_out = kStep;
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data() + stream.total_in);
    stream.avail_in = std::min(kStep, packed.size() - stream.total_in);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  bytes.resize(stream.total_out);
  return bytes;
}

std::uint64_t directory_offset(std::string_view archive) {
  const size_t end = archive.rfind("PK\x05\x06");
  const std::uint64_t offset = number(archive, end == std::string_view::npos ? end : end + 16, 4);
  if (offset != kIn64BitField) return offset;
  const std::uint64_t wide_end = number(archive, end - 12, 8);
  return number(part(archive, wide_end, 56), 48, 8);
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> parse_npz(std::string_view bytes) {
  std::vector<std::pair<std::string, Tensor>> arrays;
  for (std::uint64_t at = directory_offset(bytes); part(bytes, at, 4) == "PK\x01\x02";) {
    std::string_view name = part(bytes, at + 46, number(bytes, at + 28, 2));
    std::string_view extras = part(bytes, at + 46 + name.size(), number(bytes, at + 30, 2));
    const std::uint64_t next = at + 46 + name.size() + extras.size() + number(bytes, at + 32, 2);
    while (!extras.empty() && number(extras, 0, 2) != 1)
      extras.remove_prefix(part(extras, 0, 4 + number(extras, 2, 2)).size());
    std::uint64_t wide_offset = 4;
    const auto size_field = [&](std::uint64_t offset) {
      const std::uint64_t value = number(bytes, at + offset, 4);
      return value != kIn64BitField ? value : number(extras, std::exchange(wide_offset, wide_offset + 8), 8);
    };
    const std::uint64_t size = size_field(24);
    const std::uint64_t packed_size = size_field(20);
    const std::uint64_t header = size_field(42);
    const std::string_view fixed = part(bytes, header, 30);
    const std::string_view packed = part(bytes, header + 30 + number(fixed, 26, 2) + number(fixed, 28, 2), packed_size);

    if (name.ends_with(".npy")) name.remove_suffix(4);
    const bool is_stored = number(bytes, at + 10, 2) == 0;
    arrays.emplace_back(name, is_stored ? parse_npy(packed) : parse_npy(inflated(packed, size)));
    at = next;
  }
  return arrays;
}

}  // namespace onnxsmith
