#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/type.h"
#include "tensor/tensor.h"

// Throughout the IR, `extra` holds the fields of a message that onnxsmith does not interpret (doc strings, metadata,
// fields of later ONNX releases) in wire format. The writer puts them back untouched.
namespace onnxsmith {

class Graph;

struct StoredTensor {
  Tensor tensor;
  std::string name;
  std::string extra;
};

struct SparseTensor {
  StoredTensor values;
  StoredTensor indices;
  Ints shape;
  std::string extra;
};

// ONNX's codes.
enum class AttributeKind {
  undefined,
  real,
  integer,
  string,
  tensor,
  graph,
  reals,
  integers,
  strings,
  tensors,
  graphs,
  sparse_tensor,
  sparse_tensors,
  type,
  types,
};

// A kind that holds a single item keeps it as a list of one.
struct Attribute {
  Attribute() = default;
  Attribute(std::string key, std::int64_t number) : name(std::move(key)), kind(AttributeKind::integer), ints{number} {}
  Attribute(std::string key, int number) : Attribute(std::move(key), std::int64_t{number}) {}
  Attribute(std::string key, DType dtype) : Attribute(std::move(key), static_cast<std::int64_t>(dtype)) {}
  Attribute(std::string key, float number) : name(std::move(key)), kind(AttributeKind::real), floats{number} {}
  Attribute(std::string key, Ints numbers)
      : name(std::move(key)), kind(AttributeKind::integers), ints(std::move(numbers)) {}
  Attribute(std::string key, std::string text)
      : name(std::move(key)), kind(AttributeKind::string), strings{std::move(text)} {}
  Attribute(std::string key, Tensor tensor)
      : name(std::move(key)), kind(AttributeKind::tensor), tensors{{std::move(tensor)}} {}

  std::string name;
  AttributeKind kind = AttributeKind::undefined;
  Ints ints;
  std::vector<float> floats;
  std::vector<std::string> strings;  // types too, in wire format
  std::vector<StoredTensor> tensors;
  std::vector<SparseTensor> sparse_tensors;
  std::vector<Graph*> graphs;
  // In a function: the attribute of the call that gives this one its value.
  std::string reference;
  std::string extra;
};

// Bit for bit. Attributes that hold graphs or sparse tensors never count as the same.
bool same_value(const Attribute& a, const Attribute& b);
std::uint64_t hash_of(const Attribute& attribute);

}  // namespace onnxsmith
