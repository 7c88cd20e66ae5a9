#pragma once

#include <exception>
#include <span>
#include <string>

#include "runtime/protocol.h"
#include "runtime/worker/backend.h"

namespace onnxsmith {

// What is known of an engine's messages. They must be read, since its codes are the same for nearly everything.
struct Wording {
  struct Sign {
    std::string_view phrase;
    Status status;
  };

  std::span<const Sign> signs;
  // Leaves out what only the engine's developers can use.
  std::string (*tidy)(std::string_view message);
};

struct Failure {
  Status status;
  std::string message;  // short and printable
};

// The model is the one that was being loaded or run.
Failure classify(const std::exception& error, const Wording& wording, const LoadRequest& model);

}  // namespace onnxsmith
