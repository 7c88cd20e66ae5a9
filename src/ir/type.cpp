#include "ir/type.h"

#include <algorithm>

#include "base/text.h"

namespace onnxsmith {

Type Type::of(const Tensor& tensor) { return Type::tensor(tensor.dtype(), to_shape(tensor.shape())); }

bool Type::is_complete() const {
  if (kind == Kind::tensor || kind == Kind::sparse_tensor) return dtype != DType::undefined;
  return element && element->is_complete();
}

std::optional<Ints> to_ints(std::span<const Dim> dims) {
  Ints ints;
  ints.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.constant()) return std::nullopt;
    ints.push_back(*dim.constant());
  }
  return ints;
}

std::optional<std::uint64_t> static_bytes(const Type& type) {
  const std::optional<Ints> shape =
      type.is_tensor() && type.shape && type.dtype != DType::undefined ? to_ints(*type.shape) : std::nullopt;
  const std::optional<std::uint64_t> count = shape ? element_count(*shape) : std::nullopt;
  return count ? std::optional(byte_size_of(type.dtype, *count)) : std::nullopt;
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

bool is_fixed_by_inputs(std::span<const Dim> dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) {
    return dim.is_known() && !dim.any_symbol([](const Symbol& symbol) { return !symbol.is_input; });
  });
}

Type with_dims(const Type& type, const std::function<Dim(const Dim&)>& change) {
  Type result = type;
  if (result.shape) std::ranges::transform(*result.shape, result.shape->begin(), change);
  if (result.element) result.element = std::make_shared<const Type>(with_dims(*result.element, change));
  return result;
}

Type without_shape(const Type& type) {
  return {type.kind, type.dtype, std::nullopt,
          type.element ? std::make_shared<const Type>(without_shape(*type.element)) : nullptr};
}

Type either(const Type& a, const Type& b) {
  if (a.kind != b.kind) return {};
  Type result{a.kind, a.dtype == b.dtype ? a.dtype : DType::undefined};
  if (a.element && b.element) result.element = std::make_shared<const Type>(either(*a.element, *b.element));
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    result.shape = a.shape;
    for (size_t axis = 0; axis < a.shape->size(); ++axis) {
      if ((*a.shape)[axis] != (*b.shape)[axis]) (*result.shape)[axis] = Dim();
    }
  }
  return result;
}

bool contradicts(const Type& a, const Type& b) {
  if (a.kind == Type::Kind::unknown || b.kind == Type::Kind::unknown) return false;
  if (a.kind != b.kind) return true;
  if (a.dtype != DType::undefined && b.dtype != DType::undefined && a.dtype != b.dtype) return true;
  if (a.element && b.element) return contradicts(*a.element, *b.element);
  if (!a.shape || !b.shape) return false;
  return !std::ranges::equal(*a.shape, *b.shape,
                             [](const Dim& x, const Dim& y) { return !x.constant() || !y.constant() || x == y; });
}

std::string to_string(const Type& type) {
  const std::string element = type.element ? to_string(*type.element) : "?";
  switch (type.kind) {
    case Type::Kind::unknown: return "?";
    case Type::Kind::opaque: return "opaque";
    case Type::Kind::sequence: return "seq(" + element + ")";
    case Type::Kind::optional: return "optional(" + element + ")";
    case Type::Kind::map: return "map(" + std::string(name_of(type.dtype)) + "," + element + ")";
    default: break;
  }
  if (!type.shape) return std::string(name_of(type.dtype));
  std::vector<std::string> dims;
  for (const Dim& dim : *type.shape) dims.push_back(to_string(dim));
  return std::string(name_of(type.dtype)) + "[" + join(dims, ",") + "]";
}

}  // namespace onnxsmith
