#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxsmith/options.h"
#include "onnxsmith/report.h"
#include "verify/judge.h"
#include "verify/reference.h"
#include "verify/runnable.h"

namespace onnxsmith {

// Checks rewritten models against one original, by running both on the same samples.
class Verifier {
 public:
  struct Original {
    std::filesystem::path path;  // empty if the runtime cannot read the file, as for text
    Model* repaired;             // after the repair phase alone; it must outlive the Verifier
    bool was_repaired;
    const Target* target;  // may be null
  };

  // With `narrows`, 16-bit floats are simulated, on both sides.
  // Throws usage and input errors for options that do not fit the model.
  Verifier(const Original& original, std::unique_ptr<Engine> engine, const VerifyOptions& options, bool narrows,
           const Terms& terms);

  // The original runs on the first call only.
  Verification check(const Candidate& candidate);

  // `some` are spread evenly, and few enough to be quick.
  enum class Values { outputs, some, all };
  // Once check() has compared something: the values that both have under one name, but those that depend on chance.
  // It leaves out what the runtime will not show.
  std::vector<ValueError> errors_of(const Candidate& candidate, Values which);

  // Once check() has compared something: why the candidate, unlike the original, does not run at the default
  // optimisation level. That is how users load a model, and the optimiser fails on some valid float16 graphs.
  std::optional<std::string> optimizer_failure(const Candidate& candidate);

  // These two are for calibration, once check() has verified something. They change the model.
  // Infinite if it does not run.
  double simulated_error(Model& candidate);
  // The largest finite number that each of these outputs holds on any sample. Empty if the model does not run.
  std::vector<double> largest_values(Model& model, const std::vector<std::string>& outputs);

  double tolerance() const { return tolerance_; }

 private:
  std::optional<std::string> prepare();
  std::optional<std::string> try_reference(const std::filesystem::path& path);
  std::vector<Feeds> feeds_for(const Candidate& side) const;
  std::string lacking_operator(Model& candidate) const;
  Arithmetic arithmetic_for(Model& candidate) const;
  Results run(const Candidate& side, const std::vector<std::string>& probes);
  void compare_with(const Candidate& candidate, Verification& verdict, bool stops_at_difference);

  Original original_;
  Dependence dependence_;
  Sampler sampler_;
  std::unique_ptr<Engine> engine_;
  const Terms& terms_;
  bool narrows_;
  double tolerance_;
  std::optional<Runnable> repaired_file_;
  std::optional<Runnable> widened_file_;
  std::filesystem::path reference_path_;
  std::optional<Reference> reference_;
  std::optional<std::string> obstacle_;  // why there is no reference
};

}  // namespace onnxsmith
