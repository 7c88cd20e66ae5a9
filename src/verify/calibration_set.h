#pragma once

#include "verify/verifier.h"

namespace onnxsmith {

// The samples on which a conversion is tried. They are taken away from the verifier, which draws fresh ones, so that
// its verdict rests on samples that calibration never saw. Of real samples, some are held back instead.
class CalibrationSet {
 public:
  // The verifier must have verified something, and must outlive this.
  explicit CalibrationSet(Verifier& verifier);

  // Takes over the samples that failed in the verifier's last check. False if there are none.
  bool add_failed_samples();
  // The same for the probes, which the verifier keeps: it is no surprise that they then pass.
  bool add_failed_probes();

  // The error of a model with 16-bit floats, as a multiple of what is allowed. Infinite if it does not run.
  double excess_of(Model& candidate);
  // The largest finite number that each of these outputs holds on any sample. Empty if the model does not run.
  std::vector<double> largest_values(Model& model, const std::vector<std::string>& outputs);
  // How many real samples it has seen, if it has seen any.
  std::optional<std::string> note() const;

 private:
  void add(const Sample& sample);

  Verifier& verifier_;
  Original& original_;
  std::vector<Sample> samples_;
  std::vector<const Detour*> detours_;
};

}  // namespace onnxsmith
