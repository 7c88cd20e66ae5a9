#pragma once

#include "verify/detours.h"
#include "verify/engines.h"
#include "verify/judge.h"
#include "verify/reference.h"

namespace onnxsmith {

struct OriginalSource {
  std::filesystem::path path;  // empty if the runtime cannot read the file, as for text
  Model* repaired;             // after the repair phase alone; it must outlive all that is made from this
  bool was_repaired;
  const Target* target;  // may be null
  // Whether the other model still takes the inputs that have defaults.
  bool shares_defaults = true;
  OtherModel other;
};

// `narrowing` and `comparing` take more samples than `rewriting`.
enum class Purpose { rewriting, narrowing, comparing };

// The model that others are held to, in a form in which it runs, with its samples.
class Original {
 public:
  // With `simulates`, 16-bit floats are simulated, on both sides. Throws usage and input errors for options that do not
  // fit the model. The engines and the options must outlive this.
  Original(OriginalSource source, Engines& engines, const VerifyOptions& options, Purpose purpose, bool simulates);

  // Finds samples, on the first call. Returns why there are none, if there are none. Throws RuntimeFailure where the
  // model is not to blame.
  const std::optional<std::string>& prepare();
  // The same, and it moves to ONNX Runtime if another engine's results are not those of that one. A reference that is
  // computed wrongly would fail a right candidate, and could pass a wrong one.
  const std::optional<std::string>& prepare_as_reference();
  // Moves there too if ONNX Runtime does not bear out what the other engine made of a candidate, since that engine may
  // have ignored the very thing in which it differs. Returns whether it moved; it must then be prepared again.
  bool moves_to_standby_for(const Side& candidate, const Samples& samples);

  const Criteria& criteria() const { return criteria_; }
  const Terms& terms() const { return purpose_ == Purpose::comparing ? kModelsAAndB : kInputAndResult; }
  const Graph& graph() const { return model().graph(); }
  const Graph& whole_graph() const { return source_.repaired->graph(); }
  const Dependence& dependence() const { return *dependence_; }
  const Sampler& sampler() const { return *sampler_; }
  const Target* target() const { return source_.target; }

  // All of these are for once it is prepared.
  const Side& side() const { return *side_; }
  // Whether it runs in ONNX Runtime though another engine was chosen. So do the sides that are made for candidates.
  bool is_on_standby() const { return form_.runner != nullptr && form_.runner == engines_.standby(); }
  Engine& chosen_engine() const { return engines_.chosen().engine(); }
  Side in_chosen_engine(const Side& side) const { return side.run_by(engines_.chosen()); }
  // With its 16-bit floats as they are.
  Side native_side();
  Reference& reference() { return *reference_; }
  const Unreached& unreached();
  std::vector<std::string> notes() const;
  Arithmetic arithmetic_for(Model& candidate) const;
  Allowance allowance() const;
  // Nothing if the original had to be run without its unknown nodes, and the candidate has changed one.
  std::optional<Side> side_for(const Candidate& candidate, Arithmetic arithmetic);
  Judgement judge(const Side& ours, const Side& theirs, const Samples& samples, Scrutiny scrutiny,
                  Allowance allowance = Allowance::none, const RunResult* first_result = nullptr) const;

 private:
  struct Form {
    std::filesystem::path file;
    Arithmetic arithmetic;
    Runner* runner;
  };

  Model& model() const { return opened_ ? *opened_ : *source_.repaired; }
  void survey_model();
  std::vector<Form> forms_in(Runner& runner) const;
  std::optional<std::string> disagreement_with(Runner& standby);
  void move_to_standby(std::string_view model, const std::string& place);
  std::optional<std::string> try_forms();
  std::optional<std::string> try_forms_in(Runner& runner);
  std::optional<std::string> try_form(const Form& form);

  OriginalSource source_;
  Engines& engines_;
  const VerifyOptions& options_;
  Purpose purpose_;
  bool simulates_;
  bool has_halves_;
  Criteria criteria_;
  std::unique_ptr<Model> opened_;  // without its unknown nodes
  std::optional<Dependence> dependence_;
  std::optional<Sampler> sampler_;
  bool has_loaded_ = false;
  bool was_cross_checked_ = false;
  bool runs_on_standby_too_ = false;
  Form form_{};
  std::optional<Side> side_;
  std::optional<Reference> reference_;
  std::optional<Unreached> unreached_;
  std::optional<std::string> obstacle_;
  std::vector<std::string> notes_;
};

}  // namespace onnxsmith
