#include "ops/constant.h"

namespace onnxsmith {

std::optional<StoredTensor> value_of_constant(const Node& node) {
  if (node.op != Op::Constant || node.attributes.size() != 1) return std::nullopt;
  const Attribute& value = node.attributes.front();
  const auto shape = [&](size_t count) {
    return value.name.ends_with('s') ? Ints{static_cast<std::int64_t>(count)} : Ints{};
  };
  switch (value.kind) {
    case AttributeKind::tensor: return value.tensors.front();
    case AttributeKind::integer:
    case AttributeKind::integers:
      return StoredTensor{Tensor::from_ints(DType::int64, shape(value.ints.size()), value.ints)};
    case AttributeKind::real:
    case AttributeKind::reals: {
      std::string bytes(reinterpret_cast<const char*>(value.floats.data()), value.floats.size() * sizeof(float));
      return StoredTensor{Tensor(DType::float32, shape(value.floats.size()), std::move(bytes))};
    }
    case AttributeKind::string:
    case AttributeKind::strings: return StoredTensor{Tensor(shape(value.strings.size()), value.strings)};
    default: return std::nullopt;
  }
}

Tensor fill_of(const Node& node) {
  const Attribute* value = node.attribute("value");
  return value != nullptr ? value->tensors.front().tensor : Tensor::from_ints(DType::float32, {}, Ints{0});
}

}  // namespace onnxsmith
