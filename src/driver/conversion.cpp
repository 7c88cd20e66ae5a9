#include "driver/conversion.h"

#include <algorithm>

namespace onnxsmith {
namespace {

class Rounds {
 public:
  Rounds(const Trials& trials, const OptimizeOptions& options, const ConvertAndVerify& convert)
      : trials_(trials),
        convert_(convert),
        has_small_range_(half_type_of(options) == DType::float16 && !options.weights_only),
        seeks_plain_bounds_(trials.verifier.original().allowance() != Allowance::none) {}

  void run() {
    attempt({});
    if (is_narrow_pass() && trials_.samples.redraw()) attempt(reasons_);
    // Each failure shows that errors vary more than the samples did, so the next round leaves a wider margin.
    for (const double share : {1.0, 0.85, 0.7, 0.5, 0.25, 0.0}) {
      mend_ranges();
      if (!mend_errors(share)) break;
    }
    if (is_verified() && trials_.samples.add_failed_probes()) mend_limits();
  }

 private:
  const Verifier::Failures& failures() const { return trials_.verifier.failures(); }
  bool is_verified() const { return verdict_.status == VerificationStatus::verified; }
  bool differs() const { return verdict_.status == VerificationStatus::differs; }

  // It may have been luck.
  bool is_narrow_pass() const {
    constexpr double kComfortable = 0.6;
    return is_verified() && !failures().was_lenient && !failures().strains_range &&
           std::ranges::any_of(failures().excesses, [](const auto& each) { return each.second > kComfortable; });
  }

  void attempt(MeasuredReasons reasons) {
    reasons_ = std::move(reasons);
    verdict_ = convert_(reasons_);
    if (!failures().in_optimizer || !differs()) return;
    trials_.progress("finding what trips the runtime's optimiser", 0);
    avoid_optimizer_faults(trials_, reasons_);
    verdict_ = convert_(reasons_);
  }

  void attempt_on_fresh_samples(MeasuredReasons reasons) {
    trials_.samples.redraw();
    attempt(std::move(reasons));
  }

  // Overflow comes first, since it would spoil every measurement of sensitivity.
  void mend_ranges() {
    constexpr int kMostRounds = 4;
    while (has_small_range_ && failures().strains_range && range_rounds_++ < kMostRounds) {
      trials_.samples.add_worst_samples();
      out_of_range_.merge(nodes_out_of_range(trials_));
      MeasuredReasons reasons = reasons_;
      reasons.insert(out_of_range_.begin(), out_of_range_.end());
      if (reasons == reasons_) return;
      attempt_on_fresh_samples(std::move(reasons));
    }
  }

  // False if there is nothing more to try.
  bool mend_errors(double share) {
    const bool may_improve = is_verified() && failures().was_lenient && seeks_plain_bounds_ && share > 0;
    if (!differs() && !may_improve) return false;
    share_ = share;
    trials_.samples.add_worst_samples();
    std::optional<MeasuredReasons> reasons;
    if (seeks_plain_bounds_ && share > 0)
      reasons = with_few_sensitive_nodes(trials_, out_of_range_, share, fails_on_plain_data());
    seeks_plain_bounds_ = reasons.has_value();
    if (!reasons && !differs()) return false;
    attempt_on_fresh_samples(reasons ? *reasons : with_sensitive_nodes(trials_, out_of_range_, share));
    return true;
  }

  bool fails_on_plain_data() const {
    return std::ranges::any_of(failures().excesses,
                               [](const auto& each) { return each.first.role == SampleRole::core && each.second > 1; });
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
    if (has_small_range_) wider.merge(nodes_out_of_range(trials_));
    if (all <= kQuickToSearch) wider = with_sensitive_nodes(trials_, wider, share_);
    const double cost = narrowable_weights(trials_, &wider) - narrowable_weights(trials_, &before);
    if (wider == before || cost > std::max(kFewWeights, kCheapShare * all)) return;
    attempt(std::move(wider));
    if (verdict_.status != VerificationStatus::verified || verdict_.limits.size() >= limits) convert_(before);
  }

  const Trials& trials_;
  const ConvertAndVerify& convert_;
  bool has_small_range_;
  bool seeks_plain_bounds_;  // for a model that could pass as an amplifier of rounding
  int range_rounds_ = 0;
  MeasuredReasons out_of_range_;
  MeasuredReasons reasons_;
  double share_ = 1;
  Verification verdict_;
};

}  // namespace

void convert_until_verified(const Trials& trials, const OptimizeOptions& options, const ConvertAndVerify& convert) {
  Rounds(trials, options, convert).run();
}

}  // namespace onnxsmith
