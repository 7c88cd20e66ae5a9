#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "format/wire_reader.h"
#include "platform/temporary_file.h"
#include "tensor/tensor.h"

namespace onnxsmith {

// Called with the size of the file so far.
using WriteProgress = std::function<void(std::uint64_t)>;

// Builds a message in protobuf's wire format. Large tensor payloads stay holes until the message is written out, so
// its size is known in advance and its weights are never held in memory.
class WireWriter {
 public:
  void integer(std::uint32_t number, std::int64_t value);
  void real(std::uint32_t number, float value);
  void bytes(std::uint32_t number, std::string_view value);
  void optional_bytes(std::uint32_t number, std::string_view value) {
    if (!value.empty()) bytes(number, value);
  }
  void payload(std::uint32_t number, const Tensor& tensor);
  // Fields that are in wire format already.
  void encoded(std::string_view fields) { buffer_ += fields; }

  // A nested message, of the fields that `fill` writes.
  template <class Fill>
  void message(std::uint32_t number, Fill fill) {
    const Opening opening = open(number);
    fill();
    close(opening);
  }

  std::uint64_t size() const { return buffer_.size() + hole_bytes_; }
  void write_to(TemporaryFile& file, const WriteProgress& progress = {}) const;
  std::string to_string() const;

 private:
  struct Hole {
    size_t position;
    Tensor tensor;
  };
  struct Opening {
    size_t position;
    std::uint64_t size;
    size_t holes;
  };

  void tag(std::uint32_t number, WireType type);
  Opening open(std::uint32_t number);
  void close(const Opening& opening);

  std::string buffer_;
  std::vector<Hole> holes_;
  std::uint64_t hole_bytes_ = 0;
};

// Streams a tensor's bytes to the end of a file.
void append_tensor(TemporaryFile& file, const Tensor& tensor);

}  // namespace onnxsmith
