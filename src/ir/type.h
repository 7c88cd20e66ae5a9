#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/op.h"  // first, or GCC takes Op::Shape for a shadow of Shape
#include "tensor/tensor.h"

namespace onnxsmith {

using Shape = std::vector<Dim>;

// What is known of a value's type. Every part may be unknown.
struct Type {
  enum class Kind { unknown, tensor, sparse_tensor, sequence, optional, map, opaque };

  static Type tensor(DType dtype, std::optional<Shape> shape = std::nullopt) {
    return {Kind::tensor, dtype, std::move(shape), nullptr};
  }
  static Type of(const Tensor& tensor);
  static Type container(Kind kind, Type element) {
    return {kind, DType::undefined, std::nullopt, std::make_shared<const Type>(std::move(element))};
  }

  bool is_tensor() const { return kind == Kind::tensor; }
  // Whether it can be declared: everything but shapes is known.
  bool is_complete() const;

  Kind kind = Kind::unknown;
  DType dtype = DType::undefined;       // of a tensor's elements, or a map's keys
  std::optional<Shape> shape;           // absent where even the rank is unknown
  std::shared_ptr<const Type> element;  // of a sequence or an optional, or a map's values
};

inline Shape to_shape(std::span<const std::int64_t> dims) { return {dims.begin(), dims.end()}; }
// Nothing unless all are constants.
std::optional<Ints> to_ints(std::span<const Dim> dims);
// Of a tensor whose type and shape are fully known.
std::optional<std::uint64_t> static_bytes(const Type& type);
Dim product(std::span<const Dim> dims);
// Whether the shapes of the model's inputs settle all of them.
bool is_fixed_by_inputs(std::span<const Dim> dims);

// The same type with `change` applied to each dim, those of its elements too.
Type with_dims(const Type& type, const std::function<Dim(const Dim&)>& change);
Type without_shape(const Type& type);

// What holds for a value that is one or the other.
Type either(const Type& a, const Type& b);

// Whether no value can have both types. Only constant dims count.
bool contradicts(const Type& a, const Type& b);

std::string to_string(const Type& type);

}  // namespace onnxsmith
