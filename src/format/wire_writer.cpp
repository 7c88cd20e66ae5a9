#include "format/wire_writer.h"

namespace onnxsmith {
namespace {

void append_varint(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

}  // namespace

void WireWriter::tag(std::uint32_t number, WireType type) {
  append_varint(buffer_, std::uint64_t{number} << 3 | static_cast<std::uint64_t>(type));
}

void WireWriter::integer(std::uint32_t number, std::int64_t value) {
  tag(number, WireType::varint);
  append_varint(buffer_, value);
}

void WireWriter::real(std::uint32_t number, float value) {
  tag(number, WireType::fixed32);
  buffer_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void WireWriter::bytes(std::uint32_t number, std::string_view value) {
  tag(number, WireType::bytes);
  append_varint(buffer_, value.size());
  buffer_ += value;
}

void WireWriter::payload(std::uint32_t number, const Tensor& tensor) {
  constexpr std::uint64_t kSmallestHole = 256;
  tag(number, WireType::bytes);
  append_varint(buffer_, tensor.byte_size());
  if (tensor.byte_size() < kSmallestHole) {
    tensor.for_each_chunk([&](std::string_view chunk) { buffer_ += chunk; });
    return;
  }
  holes_.push_back({buffer_.size(), tensor});
  hole_bytes_ += tensor.byte_size();
}

// One byte is set aside for the length; the few messages that need more are moved up.
WireWriter::Opening WireWriter::open(std::uint32_t number) {
  tag(number, WireType::bytes);
  buffer_ += '\0';
  return {buffer_.size() - 1, size(), holes_.size()};
}

void WireWriter::close(const Opening& opening) {
  std::string length;
  append_varint(length, size() - opening.size);
  buffer_.replace(opening.position, 1, length);
  for (size_t i = opening.holes; i < holes_.size(); ++i) holes_[i].position += length.size() - 1;
}

void WireWriter::write_to(TemporaryFile& file, const WriteProgress& progress) const {
  file.reserve(size());
  size_t position = 0;
  for (const Hole& hole : holes_) {
    file.append(std::string_view(buffer_).substr(position, hole.position - position));
    append_tensor(file, hole.tensor);
    if (progress) progress(file.size());
    position = hole.position;
  }
  file.append(std::string_view(buffer_).substr(position));
}

std::string WireWriter::to_string() const {
  std::string result;
  result.reserve(size());
  size_t position = 0;
  for (const Hole& hole : holes_) {
    result.append(buffer_, position, hole.position - position);
    hole.tensor.for_each_chunk([&](std::string_view chunk) { result += chunk; });
    position = hole.position;
  }
  result.append(buffer_, position);
  return result;
}

void append_tensor(TemporaryFile& file, const Tensor& tensor) {
  if (const FileRange* range = tensor.file_range()) return file.append(*range);
  tensor.for_each_chunk([&](std::string_view chunk) { file.append(chunk); });
}

}  // namespace onnxsmith
