#pragma once

#include <exception>
#include <string>

#include "runtime/ort/protocol.h"

namespace onnxsmith {

struct Failure {
  Status status;
  std::string message;  // short and printable
};

// The one place that reads the wording of ONNX Runtime, whose own codes say FAIL for nearly everything.
// The model is the one that was being loaded or run: a file, which may be empty, and the bytes that followed it.
Failure classify(const std::exception& error, const std::string& model_path, std::string_view appended);

}  // namespace onnxsmith
