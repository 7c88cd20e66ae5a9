#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/op.h"

namespace onnx {
class OpSchema;
}

namespace onnxsmith {

struct Parameter {
  bool accepts(DType dtype) const { return dtypes[static_cast<size_t>(dtype)]; }

  std::string name;
  std::string type_name;  // of its type constraint, as "T"
  // The parameters of one group hold one type. -1 for a parameter that shares its type with none.
  int group = -1;
  std::bitset<kDTypeCount> dtypes;  // of the tensors that it accepts
  bool takes_sequences = false;
  bool takes_optionals = false;
  bool is_optional = false;
  bool is_variadic = false;
};

// What the ONNX standard, or the runtime, says of one version of one operator, without protobuf's headers.
struct Schema {
  struct AttributeSpec {
    std::string name;
    AttributeKind kind;
    bool is_required;
    std::optional<Attribute> fallback;  // the default, if it is a number or a text
  };

  // Null past the last parameter.
  const Parameter* input(size_t slot) const { return parameter(inputs, slot); }
  const Parameter* output(size_t slot) const { return parameter(outputs, slot); }
  const AttributeSpec* attribute(std::string_view name) const;
  // Whether the attribute says no more than its absence would.
  bool is_default(const Attribute& given) const;

  int since_version = 0;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  size_t min_inputs = 0;
  size_t min_outputs = 0;
  std::vector<AttributeSpec> attributes;
  const onnx::OpSchema* source = nullptr;  // null for an operator of the runtime

 private:
  static const Parameter* parameter(const std::vector<Parameter>& parameters, size_t slot) {
    if (slot < parameters.size()) return &parameters[slot];
    return !parameters.empty() && parameters.back().is_variadic ? &parameters.back() : nullptr;
  }
};

// Null for an operator that is unknown or retired at that version, and for a version newer than this build knows.
// Schemas live for ever. Safe to call from many threads.
const Schema* find_schema(std::string_view domain, std::string_view op_type, std::int64_t opset);
const Schema* find_schema(Op op, std::int64_t opset);

// Whether the opset has the operator, and its first input, if it has one, may be of that type.
bool opset_has(std::int64_t opset, Op op, DType dtype);

// 0 for a domain that the standard does not define.
std::int64_t newest_opset(std::string_view domain);
std::int64_t newest_ir_version();

// The rules have been read against the standard up to this opset. A later version of an operator may mean something
// else, as Gemm-29 does, so its nodes are inferred and otherwise left alone.
inline constexpr std::int64_t kNewestReviewedOpset = 29;

}  // namespace onnxsmith
