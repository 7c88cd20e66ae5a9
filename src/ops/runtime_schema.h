#pragma once

#include <cstdint>
#include <string_view>

#include "ir/node.h"
#include "ops/schema.h"

// What the bundled ONNX Runtime knows beyond the standard, from tables/runtime.tsv.
namespace onnxsmith {

inline constexpr std::string_view kRuntimeDomain = "com.microsoft";

// Of one of its own operators, or of one that it has kept or taken in ahead of the standard. Null for any other, and
// for those that draw random numbers or hold graphs. Schemas live for ever. Safe to call from many threads.
const Schema* find_runtime_schema(const std::string& qualified_type);

// Whether the node fits such a schema, and no caller sets its attributes.
inline bool is_runtime_operator(const Node& node) { return node.schema != nullptr && node.schema->source == nullptr; }
// Whether it fits a schema of the standard, in any of its domains.
inline bool is_standard_operator(const Node& node) { return node.schema != nullptr && node.schema->source != nullptr; }

// Whether it is one of those that multiply matrices or convolve.
bool is_runtime_layer(const Node& node);

// The newest that it loads.
std::int64_t newest_runtime_opset();
std::int64_t newest_runtime_ir_version();

}  // namespace onnxsmith
