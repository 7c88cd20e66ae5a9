#pragma once

#include "onnxsmith/report.h"
#include "verify/runner.h"

namespace onnxsmith {

// The engine that the user chose, and ONNX Runtime beside it if that is another. ONNX Runtime then runs an original
// that the other cannot run rightly, and all that only it can do: simulating 16 bits, and calibrating.
class Engines {
 public:
  explicit Engines(std::unique_ptr<Engine> chosen) : chosen_(std::move(chosen)) {}
  // With `needs_standby`, the original is not even tried in the chosen one.
  Engines(std::unique_ptr<Engine> chosen, std::unique_ptr<Engine> standby, bool needs_standby)
      : chosen_(std::move(chosen)), standby_(std::move(standby)), needs_standby_(needs_standby) {}

  Runner& chosen() { return chosen_; }
  // In the order in which they are tried.
  std::vector<Runner*> for_original() {
    if (!standby_) return {&chosen_};
    if (needs_standby_) return {&*standby_};
    return {&chosen_, &*standby_};
  }
  // Null if ONNX Runtime was chosen.
  Runner* standby() { return standby_ ? &*standby_ : nullptr; }
  void rely_on_standby() { needs_standby_ = true; }

 private:
  Runner chosen_;
  std::optional<Runner> standby_;
  bool needs_standby_ = false;
};

// Says that the verdict was reached in this engine. Throws RuntimeFailure if it does not start.
inline void attribute_to(Engine& engine, Verification& verdict) {
  verdict.provider = engine.provider();
  verdict.runtime_version = engine.version();
  verdict.engine = engine.name();
}

}  // namespace onnxsmith
