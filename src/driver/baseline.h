#pragma once

#include <memory>

#include "driver/input.h"
#include "verify/terms.h"
#include "verify/verifier.h"

namespace onnxsmith {

// A verifier, together with the model that it holds results to.
class Baseline {
 public:
  // `repaired` is the input's context or a clone of it. The input and the options must outlive this.
  // With `simulates`, 16-bit floats are simulated on both sides.
  Baseline(std::unique_ptr<Context> repaired, const Input& input, const OptimizeOptions& options, Purpose purpose,
           bool simulates, OtherModel other = {});

  Verifier& verifier() { return verifier_; }
  // Times the original and a result in turn. Throws RuntimeFailure.
  Timing time(const Candidate& candidate);

 private:
  const Input& input_;
  const VerifyOptions& sampling_;
  std::unique_ptr<Context> context_;
  Verifier verifier_;
};

}  // namespace onnxsmith
