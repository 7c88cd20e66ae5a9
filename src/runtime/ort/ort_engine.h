#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "platform/child_process.h"
#include "runtime/ort/protocol.h"

namespace onnxsmith {

struct RuntimeFailure : std::runtime_error {
  enum class Cause { refused, crashed, out_of_time, out_of_memory, unavailable };

  RuntimeFailure(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}
  // Whether it says something about the model or its inputs, and not about the budget or the machine.
  bool blames_model() const { return cause == Cause::refused || cause == Cause::crashed; }

  Cause cause;
};

struct RuntimeBudget {
  // Grows with the model, and stays within the machine's memory.
  static RuntimeBudget for_model(std::uint64_t bytes, std::uint64_t nodes);

  std::chrono::milliseconds time;  // for loading a model and all its runs together
  std::uint64_t memory;
};

// A binary model: a file, bytes, or a file with bytes appended.
struct ModelSource {
  std::filesystem::path path;
  std::string bytes;
  bool optimized = false;  // load it as users do, at the default optimisation level
};

using Feeds = std::vector<std::pair<std::string, RuntimeValue>>;

// ONNX Runtime, with its optimisations off, in a child process, since it can crash, hang or allocate 40 GB.
// The child starts on first use, and again after a crash. Every call may throw RuntimeFailure.
class Runtime {
 public:
  // Without a `library`, the first of runtime_paths() that loads. Without a `provider`, the CPU.
  Runtime(std::filesystem::path library, RuntimeBudget budget, std::string provider = {});

  const std::string& provider() const { return provider_; }

  const std::string& version();
  // Replaces the model that was loaded before.
  void load(ModelSource model);
  std::vector<RuntimeValue> run(const Feeds& feeds, const std::vector<std::string>& outputs);

 private:
  void start();
  void start_with(const std::string& library);
  void send_model();
  std::string await_reply();
  std::string exchange(const MessageWriter& request);

  std::filesystem::path library_;
  std::string provider_;
  RuntimeBudget budget_;
  std::optional<ChildProcess> child_;
  std::string version_;
  ModelSource model_;
  Deadline deadline_;
};

}  // namespace onnxsmith
