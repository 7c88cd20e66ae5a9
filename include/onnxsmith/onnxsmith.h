#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxsmith/compare.h"
#include "onnxsmith/error.h"
#include "onnxsmith/inspect.h"
#include "onnxsmith/options.h"
#include "onnxsmith/report.h"

namespace onnxsmith {

// Thrown in place of a result that failed verification. Nothing was written.
class VerificationError : public Error {
 public:
  VerificationError(const std::string& message, OptimizeReport report)
      : Error(ErrorKind::verification, message), report_(std::make_shared<OptimizeReport>(std::move(report))) {}

  const OptimizeReport& report() const noexcept { return *report_; }

 private:
  std::shared_ptr<const OptimizeReport> report_;
};

// Repairs and shrinks the model at `input`, checks the result against it, and only then puts the result in place.
// Throws Error. Safe to call from several threads.
OptimizeReport optimize(const std::filesystem::path& input, const OptimizeOptions& options = {});

// Finds the defects of a model and, with a target, what that dislikes. It runs nothing and reads no large weights.
// Throws Error.
CheckReport check(const std::filesystem::path& input, const CheckOptions& options = {});

// The names that `target` takes.
std::vector<std::string> targets();

// Every rewrite, in the order of its phase.
std::vector<RuleDescription> rules();

std::string_view version();

}  // namespace onnxsmith
