#include "runtime/protocol.h"

#include <cstring>
#include <stdexcept>

namespace onnxsmith {

MessageWriter& MessageWriter::text(std::string_view value) {
  number(value.size());
  bytes_ += value;
  return *this;
}

MessageWriter& MessageWriter::data(const RuntimeValue& value) {
  number(value.kind).number(value.items.size());
  for (const RuntimeValue& item : value.items) data(item);
  if (value.kind != RuntimeValue::Kind::tensor) return *this;

  const Tensor& tensor = value.tensor;
  number(tensor.dtype()).number(tensor.rank());
  for (const std::int64_t dim : tensor.shape()) number(dim);
  if (tensor.dtype() == DType::string) {
    for (const std::string& element : tensor.strings()) text(element);
  } else {
    tensor.for_each_chunk([&](std::string_view chunk) { bytes_ += chunk; });
  }
  return *this;
}

std::string_view MessageReader::take(size_t size) {
  if (size > rest_.size()) throw std::out_of_range("a message from the runtime worker is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::int64_t MessageReader::number() {
  std::int64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

RuntimeValue MessageReader::data() {
  RuntimeValue value;
  value.kind = static_cast<RuntimeValue::Kind>(number());
  for (std::int64_t left = number(); left > 0; --left) value.items.push_back(data());
  if (value.kind != RuntimeValue::Kind::tensor) return value;

  const DType dtype = dtype_from_code(number());
  Ints shape(number());
  for (std::int64_t& dim : shape) dim = number();
  const std::uint64_t count = element_count(shape).value();
  if (dtype != DType::string) return Tensor(dtype, std::move(shape), std::string(take(byte_size_of(dtype, count))));
  std::vector<std::string> strings(count);
  for (std::string& element : strings) element = text();
  return Tensor(std::move(shape), std::move(strings));
}

}  // namespace onnxsmith
