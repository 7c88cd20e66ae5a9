#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/optimization.h"
#include "runtime/runtime_value.h"
#include "tensor/tensor.h"

// The messages between onnxsmith and its runtime worker. Both come from one build, so the format may change freely.
//
//   on start   reply: the runtime's version
//   load       path (may be empty), bytes that follow the file's, Optimization, threads, profile
//   run        count, (name, value)...; count, output name...    reply: a value for each output;
//                                                                count, (label, bits of a magnitude)...; nanoseconds
//   end_profile                                                  reply: count, (operator, microseconds)... by node
//
// Every reply opens with a Status, and a failure holds only its message.
namespace onnxsmith {

enum class Request : std::int64_t { load, run, end_profile };
enum class Status : std::int64_t { ok, refused, unknown_operator, model_too_new, out_of_memory };

class MessageWriter {
 public:
  template <class Number>
  MessageWriter& number(Number value) {
    const auto wide = static_cast<std::int64_t>(value);
    bytes_.append(reinterpret_cast<const char*>(&wide), sizeof wide);
    return *this;
  }
  MessageWriter& text(std::string_view value);
  MessageWriter& data(const RuntimeValue& value);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Throws std::out_of_range past the end.
class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  std::int64_t number();
  std::string_view text() { return take(number()); }
  RuntimeValue data();

 private:
  std::string_view take(size_t size);

  std::string_view rest_;
};

}  // namespace onnxsmith
