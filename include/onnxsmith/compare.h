#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxsmith/options.h"
#include "onnxsmith/report.h"

namespace onnxsmith {

struct CompareOptions {
  VerifyOptions verification;
  bool trace = false;  // fills `trace` even where the models agree
};

struct CompareReport {
  std::filesystem::path a;
  std::filesystem::path b;
  ModelSummary summary_a;
  ModelSummary summary_b;
  std::vector<std::string> interface_changes;
  std::vector<std::string> changed_weights;  // by name, of those that both have

  // `verified` if they agree.
  Verification verification;
  std::vector<ValueError> outputs;
  std::optional<ValueError> first_difference;
  std::vector<ValueError> trace;  // the inner values that both have under one name, in the order of A
};

// Runs any two models on the same samples. That they differ is a result, not an Error.
CompareReport compare(const std::filesystem::path& a, const std::filesystem::path& b,
                      const CompareOptions& options = {});

}  // namespace onnxsmith
