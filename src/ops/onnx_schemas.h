#pragma once

#include <cstdint>
#include <string_view>

namespace onnx {
class OpSchema;
}

namespace onnxsmith {

// The latest of libonnx's schemas for the operator, up to that opset. Null if there is none. Schemas live for ever.
// Only one thread may call it at a time.
const onnx::OpSchema* find_onnx_schema(std::string_view domain, std::string_view op_type, std::int64_t opset);

}  // namespace onnxsmith
