#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "runtime/engine_kind.h"
#include "runtime/optimization.h"
#include "runtime/rounding.h"
#include "runtime/runtime_value.h"

namespace onnxsmith {

// Callers decide by the cause. The message is only for people.
struct RuntimeFailure : std::runtime_error {
  enum class Cause { refused, unknown_operator, crashed, out_of_time, out_of_memory, unavailable };

  RuntimeFailure(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}

  // Whether it says something about the model or its inputs, and not about the budget or the machine.
  bool blames_model() const {
    return cause == Cause::refused || cause == Cause::unknown_operator || cause == Cause::crashed;
  }

  Cause cause;
};

struct RuntimeBudget {
  // It grows with the model, and stays within the machine's memory.
  static RuntimeBudget for_model(std::uint64_t bytes, std::uint64_t nodes);

  std::chrono::milliseconds time;  // for loading a model, and for each run
  std::uint64_t memory;
  unsigned threads = 0;  // by default one a core
};

// A binary model, in a file or else in `bytes`.
struct ModelSource {
  std::filesystem::path path;
  std::string bytes;
  // Inner values of the main graph that runs may ask for too.
  std::vector<std::string> added_outputs;
  Optimization optimization = Optimization::none;
  // To profile the runs: a path in a folder that may be written, with which the name of a file can begin.
  std::filesystem::path profile;
};

using Feeds = std::vector<std::pair<std::string, RuntimeValue>>;

// The nodes of one operator, as the engine runs them, and their share of the time.
struct OperatorTime {
  std::string op;
  std::uint64_t nodes;
  double share;
};

// A model that an engine has loaded.
class Session {
 public:
  virtual ~Session() = default;

  // Throws RuntimeFailure. `patience` shortens the time budget, for inputs that the model was perhaps not meant for.
  virtual std::vector<RuntimeValue> run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                        std::optional<std::chrono::milliseconds> patience) = 0;
  std::vector<RuntimeValue> run(const Feeds& feeds, const std::vector<std::string>& outputs) {
    return run(feeds, outputs, std::nullopt);
  }
  // Both of the last run.
  virtual const Magnitudes& magnitudes() const = 0;
  virtual std::chrono::nanoseconds duration() const = 0;
  // Ends the profile. The costliest come first.
  virtual std::vector<OperatorTime> operator_times() = 0;
};

// Something that runs models within a budget, for folding and for verification. Its calls throw RuntimeFailure.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual EngineKind kind() const = 0;
  std::string name() const { return std::string(title_of(kind())); }
  virtual std::string version() = 0;
  // Empty for the CPU.
  virtual std::string provider() const = 0;

  // An engine holds one model at a time, which bounds its memory, so the session lasts until the next call.
  virtual Session& load(ModelSource model) = 0;
};

}  // namespace onnxsmith
