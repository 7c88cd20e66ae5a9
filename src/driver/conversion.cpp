#include "driver/conversion.h"

#include <algorithm>

namespace onnxsmith {
namespace {

class Rounds {
 public:
  Rounds(const Trials& trials, const OptimizeOptions& options, const ConvertAndVerify& convert,
         const StageProgress& progress)
      : trials_(trials), options_(options), convert_(convert), progress_(progress) {}

  void run() {
    // Each failure shows that errors vary more than the samples did, so the next round leaves a wider margin.
    for (const double share : {1.0, 0.9, 0.6, 0.25, 0.0}) {
      attempt(calibrated(nodes_out_of_range(trials_, options_), share));
      share_ = share;
      if (verdict_.status != VerificationStatus::differs || share == 0 || !trials_.samples.add_failed_samples()) break;
    }
    if (verdict_.status == VerificationStatus::verified && trials_.samples.add_failed_probes()) mend_limits();
  }

 private:
  MeasuredReasons calibrated(MeasuredReasons reasons, double share) const {
    return with_sensitive_nodes(trials_, std::move(reasons), share, [&](double done) { progress_("measuring", done); });
  }

  void attempt(MeasuredReasons reasons) {
    reasons_ = std::move(reasons);
    verdict_ = convert_(reasons_);
    if (!trials_.verifier.failures().in_optimizer || verdict_.status != VerificationStatus::differs) return;
    progress_("finding what trips the runtime's optimiser", 0);
    avoid_optimizer_faults(trials_, reasons_);
    verdict_ = convert_(reasons_);
  }

  // It is cheap if few more weights stay in float32, and only a small model is searched for them.
  void mend_limits() {
    constexpr double kCheapShare = 0.03;
    constexpr double kFewWeights = 1024;
    constexpr double kQuickToSearch = 16384;
    const MeasuredReasons before = reasons_;
    const size_t limits = verdict_.limits.size();
    const double all = narrowable_weights(trials_);
    MeasuredReasons wider = before;
    wider.merge(nodes_out_of_range(trials_, options_));
    if (all <= kQuickToSearch) wider = calibrated(std::move(wider), share_);
    const double cost = narrowable_weights(trials_, &wider) - narrowable_weights(trials_, &before);
    if (wider == before || cost > std::max(kFewWeights, kCheapShare * all)) return;
    attempt(std::move(wider));
    if (verdict_.status != VerificationStatus::verified || verdict_.limits.size() >= limits) convert_(before);
  }

  const Trials& trials_;
  const OptimizeOptions& options_;
  const ConvertAndVerify& convert_;
  const StageProgress& progress_;
  MeasuredReasons reasons_;
  double share_ = 1;
  Verification verdict_;
};

}  // namespace

void convert_until_verified(const Trials& trials, const OptimizeOptions& options, const ConvertAndVerify& convert,
                            const StageProgress& progress) {
  Rounds(trials, options, convert, progress).run();
}

}  // namespace onnxsmith
