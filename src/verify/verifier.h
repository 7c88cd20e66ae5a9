#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "format/staged_model.h"
#include "onnxsmith/options.h"
#include "onnxsmith/report.h"
#include "verify/judge.h"
#include "verify/reference.h"

namespace onnxsmith {

// Checks rewritten models against one original, by running both on the same samples.
class Verifier {
 public:
  struct Original {
    std::filesystem::path path;  // empty if the runtime cannot read the file, as for text
    Model* repaired;             // after the repair phase alone; it must outlive the Verifier
    bool was_repaired;
    RuntimeBudget budget;
  };

  // Throws usage and input errors for options that do not fit the model.
  Verifier(const Original& original, const VerifyOptions& options);

  // `path` is the file that was written from `candidate`. The original runs on the first call only.
  Verification check(Model& candidate, const std::filesystem::path& path);

 private:
  std::optional<std::string> prepare();
  std::optional<std::string> try_reference(const std::filesystem::path& path);
  Results run(const std::filesystem::path& path, const std::vector<std::string>& probes);

  Original original_;
  Dependence dependence_;
  Sampler sampler_;
  Runtime runtime_;
  double tolerance_;
  std::optional<StagedModel> repaired_file_;
  std::filesystem::path reference_path_;
  std::optional<Reference> reference_;
  std::optional<std::string> obstacle_;  // why there is no reference
};

}  // namespace onnxsmith
