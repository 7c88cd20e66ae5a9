#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Protobuf's wire format, read in place. Protobuf's own parser would copy every weight, and stops at 2 GiB.
namespace onnxsmith {

enum class WireType { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

struct WireError : std::runtime_error {
  WireError(const char* what, const char* position, const char* overrun)
      : std::runtime_error(what), at(position), overrun_end(overrun) {}

  const char* at;
  const char* overrun_end;  // the end of the message, if a field runs past it
};

// One field of a message. Asking for the wrong kind of content throws WireError.
struct Field {
  std::int64_t integer() const;
  std::string_view bytes() const;
  // For repeated numbers, packed or not.
  void append_integers(std::vector<std::int64_t>& numbers) const;
  std::string_view fixed_width_bytes(size_t width) const;

  std::uint32_t number = 0;
  WireType type = WireType::varint;
  std::uint64_t varint = 0;
  std::string_view payload;
  std::string_view encoded;  // tag included
};

// The fields of a message, for a range-based for. Malformed bytes throw WireError.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  struct Iterator {
    const Field& operator*() const { return fields->current_; }
    void operator++() { more = fields->advance(); }
    bool operator!=(const Iterator& /*end*/) const { return more; }
    Fields* fields;
    bool more;
  };
  Iterator begin() { return {this, advance()}; }
  Iterator end() { return {this, false}; }

 private:
  bool advance();

  std::string_view rest_;
  Field current_;
};

std::string without_fields(std::string_view message, std::initializer_list<std::uint32_t> numbers);

// The payload of the last field with this number; empty if there is none.
std::string_view find_bytes(std::string_view message, std::uint32_t number);
// Of a field that holds one message. Protobuf merges its occurrences, which is the same as reading them in a row, so
// several are joined in `scratch`.
std::string_view find_message(std::string_view message, std::uint32_t number, std::string& scratch);

}  // namespace onnxsmith
