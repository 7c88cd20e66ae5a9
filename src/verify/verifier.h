#pragma once

#include "onnxsmith/report.h"
#include "verify/original.h"

namespace onnxsmith {

// Checks rewritten models against one original, by running both on the same samples.
class Verifier {
 public:
  // With `simulates`, 16-bit floats are simulated, on both sides. The options must outlive this.
  // Throws usage and input errors for options that do not fit the model.
  Verifier(OriginalSource source, Engines engines, const VerifyOptions& options, Purpose purpose, bool simulates);

  // The original runs on the first call only.
  Verification check(const Candidate& candidate);

  // What the last check() found to fail.
  struct Failures {
    std::vector<Sample> samples;
    std::vector<Sample> probes;
    size_t refused_empty_probes = 0;  // of those, the ones without elements on which it did not run
    std::vector<const Detour*> detours;
    bool in_optimizer = false;
    bool was_lenient = false;
    // A simulated value came near an end of float16's range.
    bool strains_range = false;
    // Each sample that counted, with its error as a multiple of the plain bounds. One that strains the range has at
    // least 1.
    std::vector<std::pair<Sample, double>> excesses;
  };
  const Failures& failures() const { return failures_; }

  // The rest is for once check() has compared something.

  // For the values that both have under one name, but those that depend on chance. Of very large ones, it takes an even
  // spread, and `before` then gives those that were left out just before one of them. It is taken on the smallest
  // sample that failed, if one did.
  std::vector<ValueError> trace(const Candidate& candidate, const Value* before = nullptr);
  // For these values of the original, where the candidate has them too, and on every sample.
  std::vector<ValueError> errors_of(const Candidate& candidate, const std::vector<const Value*>& wanted);
  std::optional<std::string> optimizer_failure(const Candidate& candidate);
  Original& original() { return original_; }

 private:
  void compare_with(const Candidate& candidate, Verification& verdict);
  void record(const Judgement& judgement, const Samples& samples, Verification& verdict);
  void rank_samples(const Judgement& judgement, const Samples& samples, const Model& candidate);
  void check_optimized(const Side& native, Allowance allowance, Verification& verdict);
  void check_detours(const Side& side, Verification& verdict);
  void check_lone_branches(const Side& side, Verification& verdict) const;
  std::vector<Sample> samples_aimed_at(const Candidate& candidate);
  std::string lacking_operator(Model& candidate) const;

  Engines engines_;
  Original original_;
  Purpose purpose_;
  std::vector<Sample> aimed_;  // at the last candidate
  Samples counted_;            // those on which the last verdict rests
  Failures failures_;
};

}  // namespace onnxsmith
