#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "runtime/optimization.h"
#include "runtime/rounding.h"
#include "runtime/runtime_value.h"

namespace onnxsmith {

struct LoadRequest {
  std::string path;      // may be empty
  std::string appended;  // the bytes that follow the file's
  Optimization optimization = Optimization::none;
  unsigned threads = 0;
  std::string profile;  // as ModelSource has it
};

struct BackendRun {
  std::vector<RuntimeValue> outputs;
  Magnitudes magnitudes;
  std::chrono::nanoseconds duration{};
};

// Of one node, in all runs but the first, which warms up.
struct NodeTime {
  std::string op;
  std::int64_t microseconds = 0;
};

// An engine's library within the worker. It is loaded at run time, so that the user's own build serves. Failures are
// std::runtime_error.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string version() const = 0;
  virtual void load(const LoadRequest& request) = 0;
  virtual BackendRun run(const std::vector<std::string>& input_names, const std::vector<RuntimeValue>& inputs,
                         const std::vector<std::string>& output_names) = 0;
  // It leaves no file.
  virtual std::vector<NodeTime> end_profile() = 0;
};

}  // namespace onnxsmith
