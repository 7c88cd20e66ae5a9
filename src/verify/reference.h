#pragma once

#include <set>

#include "verify/output_traits.h"
#include "verify/samples/sample_plan.h"
#include "verify/side.h"

namespace onnxsmith {

// Finds samples that the original accepts, and what it makes of them. Its calls throw RuntimeFailure if the model does
// not load.
class Reference {
 public:
  struct Settings {
    double effort;
    bool overrides_defaults;
    bool follows_states;
  };

  // Tries shapes and ranges until the model has run on two sets of shapes and on both sides of each switch, and then
  // goes further. Throws the first failure if the model accepts no input at all. All arguments must outlive this.
  Reference(const Side& original, const Sampler& sampler, const Dependence& dependence, const Settings& settings);

  const std::vector<Sample>& samples() const { return samples_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // Whether runs are worth saving.
  bool is_costly() const { return basis_ && onnxsmith::is_costly(*basis_); }
  // It did not run on both sides of every switch.
  bool missed_a_switch() const { return missed_a_switch_; }

  // Puts fresh draws of the same kinds in the place of the random samples.
  void redraw();
  void give_up(const std::set<const Sample*>& samples);
  // The description of a sample, other than a probe, that the original's side was no use on and this one is.
  std::optional<std::string> dropped_sample_taken_by(const Side& other) const;
  // Further samples for one other model, whose inputs these are, by their names in the original.
  std::vector<Sample> aimed_at(const std::map<std::string, const Value*>& inputs);

 private:
  std::vector<std::optional<Sample>> fulfil(const std::vector<Wish>& wishes);
  std::optional<Sample> draw(const Recipe& recipe);
  void note_failure(const RuntimeFailure& failure, const Sample& sample);
  void keep(std::vector<std::optional<Sample>> found);
  [[noreturn]] void throw_first_failure() const;
  void take_given();
  void guess();
  void follow_states();
  void keep_if_it_runs(std::optional<Sample> sample);
  void widen_first_if_silent();
  size_t silent_outputs(const Sample& sample) const;
  bool is_beyond_the_model(const Sample& sample) const;

  const Side& original_;
  const Sampler& sampler_;
  const Dependence& dependence_;
  Settings settings_;
  std::optional<PlanBasis> basis_;  // absent for given samples
  std::vector<Sample> samples_;
  std::vector<Recipe> dropped_;
  std::vector<std::string> notes_;
  std::optional<RuntimeFailure> first_failure_;
  int shortages_ = 0;
  std::uint64_t salt_ = 0;
  bool missed_a_switch_ = false;
};

}  // namespace onnxsmith
