#include "format/wire_reader.h"

#include <algorithm>

namespace onnxsmith {
namespace {

std::string_view take(std::string_view& rest, std::uint64_t size) {
  if (size > rest.size()) throw WireError("a field runs past the end", rest.data(), rest.data() + rest.size());
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 70; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take(rest, 1).front());
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  throw WireError("a number is too long", rest.data(), nullptr);
}

void expect(const Field& field, bool as_expected) {
  if (!as_expected) throw WireError("a field holds the wrong kind of data", field.encoded.data(), nullptr);
}

}  // namespace

std::int64_t Field::integer() const {
  expect(*this, type == WireType::varint);
  return static_cast<std::int64_t>(varint);
}

std::string_view Field::bytes() const {
  expect(*this, type == WireType::bytes);
  return payload;
}

void Field::append_integers(std::vector<std::int64_t>& numbers) const {
  if (type == WireType::varint) return numbers.push_back(integer());
  for (std::string_view rest = bytes(); !rest.empty();) numbers.push_back(static_cast<std::int64_t>(take_varint(rest)));
}

std::string_view Field::fixed_width_bytes(size_t width) const {
  expect(*this, type == WireType::bytes ? payload.size() % width == 0 : payload.size() == width);
  return payload;
}

bool Fields::advance() {
  if (rest_.empty()) return false;
  const char* start = rest_.data();
  const std::uint64_t tag = take_varint(rest_);
  if (tag >> 3 == 0 || tag >> 32 != 0) throw WireError("a field has no valid number", start, nullptr);
  current_ = {static_cast<std::uint32_t>(tag >> 3), static_cast<WireType>(tag & 7)};
  switch (current_.type) {
    case WireType::varint: current_.varint = take_varint(rest_); break;
    case WireType::fixed32: current_.payload = take(rest_, 4); break;
    case WireType::fixed64: current_.payload = take(rest_, 8); break;
    case WireType::bytes: current_.payload = take(rest_, take_varint(rest_)); break;
    default: throw WireError("a field has no valid type", start, nullptr);
  }
  current_.encoded = {start, rest_.data()};
  return true;
}

std::string without_fields(std::string_view message, std::initializer_list<std::uint32_t> numbers) {
  std::string kept;
  for (const Field& field : Fields(message)) {
    if (std::ranges::count(numbers, field.number) == 0) kept += field.encoded;
  }
  return kept;
}

std::string_view find_message(std::string_view message, std::uint32_t number, std::string& scratch) {
  std::string_view found;
  for (const Field& field : Fields(message)) {
    if (field.number != number) continue;
    if (!found.empty() && found.data() != scratch.data()) scratch = found;
    found = found.empty() ? field.bytes() : scratch.append(field.bytes());
  }
  return found;
}

std::string_view find_bytes(std::string_view message, std::uint32_t number) {
  std::string_view found;
  for (const Field& field : Fields(message)) {
    if (field.number == number) found = field.bytes();
  }
  return found;
}

}  // namespace onnxsmith
