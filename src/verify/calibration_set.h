#pragma once

#include "verify/verifier.h"

namespace onnxsmith {

// The samples on which a conversion is tried: those on which earlier attempts did worst. They are taken away from the
// verifier, which draws fresh ones, so that its verdict rests on samples that calibration never saw. Of real samples,
// it takes only some.
class CalibrationSet {
 public:
  // The verifier must have verified something, and must outlive this.
  explicit CalibrationSet(Verifier& verifier) : verifier_(verifier), original_(verifier.original()) {}

  // Takes the worst samples of the verifier's last check, as many as can be run often.
  void add_worst_samples();
  // Takes the probes that failed there, which the verifier keeps: it is no surprise that they then pass. False if there
  // are none.
  bool add_failed_probes();
  // Gives the verifier fresh random samples. False if it has none to replace.
  bool redraw();

  // What one trial takes, in multiply-adds.
  double work() const;
  // The error of a model with 16-bit floats, as a multiple of what is allowed. Infinite if it does not run.
  double excess_of(Model& candidate, Allowance allowance);
  // Of the values of a float32 model. Empty if it does not run.
  Magnitudes magnitudes_in(Model& model);
  // How many real samples it has seen, if it has seen any.
  std::optional<std::string> note() const;

 private:
  bool add(const Sample& sample);

  Verifier& verifier_;
  Original& original_;
  std::vector<Sample> samples_;
  std::vector<const Detour*> detours_;
};

}  // namespace onnxsmith
