#pragma once

#include <string_view>

namespace onnxsmith {

enum class EngineKind { onnxruntime, openvino };

// For reports.
constexpr std::string_view title_of(EngineKind kind) {
  return kind == EngineKind::openvino ? "OpenVINO" : "ONNX Runtime";
}

}  // namespace onnxsmith
