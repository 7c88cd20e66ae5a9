#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "onnxsmith/compare.h"
#include "onnxsmith/error.h"
#include "onnxsmith/inspect.h"
#include "onnxsmith/report.h"

namespace onnxsmith::cli {

// What became of one model. After an error the report may hold only the paths.
struct ModelOutcome {
  OptimizeReport report;
  std::optional<Error> error;
};

// Whatever `optimize` throws becomes the error.
ModelOutcome outcome_of(const std::filesystem::path& input, const std::function<OptimizeReport()>& optimize);
// Its warnings and its error. `subject` tells it from other models, and may be empty.
void print_diagnostics(const ModelOutcome& outcome, const std::string& subject);

struct InspectOutcome {
  InspectReport report;
  std::optional<Error> error;
};

inline std::string runtime_of(const Verification& verdict) {
  return printable(verdict.engine + " " + verdict.runtime_version +
                   (verdict.provider.empty() ? "" : " on " + verdict.provider));
}

inline std::string_view name_of(Fidelity fidelity) {
  return std::array{"exact", "rounding", "assumed"}[static_cast<size_t>(fidelity)];
}

inline std::string_view name_of(Severity severity) {
  return std::array{"note", "warning", "error"}[static_cast<size_t>(severity)];
}

inline std::string_view name_of(Precision precision) {
  return std::array{"fp16", "bf16", "fp32"}[static_cast<size_t>(precision)];
}

inline std::string_view name_of(VerificationStatus status) {
  return std::array{"verified", "differs", "unverified", "skipped"}[static_cast<size_t>(status)];
}

// The library throws nothing but Error, unless it has a bug.
inline Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  return {ErrorKind::input, std::string("internal error: ") + exception.what() +
                                "\nNothing was written. This is a bug in onnxsmith; please report it."};
}

}  // namespace onnxsmith::cli
