#include "verify/original.h"

#include "analysis/cost.h"
#include "analysis/summary.h"
#include "base/fail.h"
#include "base/text.h"
#include "ir/model_copy.h"
#include "targets/target.h"
#include "verify/shared_draws.h"
#include "verify/unknown_nodes.h"

namespace onnxsmith {
namespace {

// A side whose model is its own.
struct OwnedRunnable {
  OwnedRunnable(std::unique_ptr<Model> owned, Arithmetic arithmetic, const Graph& original)
      : model(std::move(owned)), runnable(*model, {}, arithmetic, original) {}

  std::unique_ptr<Model> model;
  Runnable runnable;
};

// OpenVINO makes a constant of an input that has a default.
bool takes_defaults(const Engine& engine) { return engine.kind() != EngineKind::openvino; }

}  // namespace

Original::Original(OriginalSource source, Engines& engines, const VerifyOptions& options, Purpose purpose,
                   bool simulates)
    : source_(std::move(source)),
      engines_(engines),
      options_(options),
      purpose_(purpose),
      simulates_(simulates),
      has_halves_(has_half_floats(*source_.repaired)),
      criteria_(options, source_.repaired->graph(), simulates || has_halves_) {
  survey_model();
}

void Original::survey_model() {
  dependence_.emplace(model());
  sampler_.emplace(model(), options_, source_.target, source_.other);
}

std::vector<Original::Form> Original::forms_in(Runner& runner) const {
  if (has_halves_ && simulates_) return {{{}, Arithmetic::simulated, &runner}};
  std::vector<Form> forms;
  if (!opened_ && !source_.path.empty() && !needs_adapting(graph()))
    forms.push_back({source_.path, Arithmetic::native, &runner});
  if (forms.empty() || source_.was_repaired) forms.push_back({{}, Arithmetic::native, &runner});
  if (has_halves_ && runner.engine().kind() == EngineKind::onnxruntime)
    forms.push_back({{}, Arithmetic::widened, &runner});
  return forms;
}

// Returns why the model cannot serve in that form, if it cannot.
std::optional<std::string> Original::try_form(const Form& form) {
  const double effort = source_.other.graph != nullptr ? 8 : purpose_ == Purpose::narrowing ? 2 : 1;
  form_ = form;
  side_.emplace(*form.runner, std::make_shared<const Runnable>(model(), form.file, form.arithmetic, graph()), graph(),
                Candidate{model()});
  has_loaded_ = false;
  const bool overrides_defaults = source_.shares_defaults && takes_defaults(chosen_engine());
  try {
    side_->run({});
    has_loaded_ = !side_->runnable().is_large() || unknown_nodes_in(graph()).empty();
    reference_.emplace(*side_, *sampler_, *dependence_,
                       Reference::Settings{effort, overrides_defaults, purpose_ == Purpose::narrowing});
    return std::nullopt;
  } catch (const RuntimeFailure& failure) {
    // Repair also removes imports that make a model seem too new.
    const bool may_be_mended =
        failure.cause == RuntimeFailure::Cause::unavailable && source_.was_repaired && !form.file.empty();
    if (!failure.blames_model() && !may_be_mended) throw;
    if (!has_loaded_) {
      const bool lacks_kernel =
          failure.cause == RuntimeFailure::Cause::unknown_operator && chosen_engine().kind() == EngineKind::onnxruntime;
      return fmt::format("{} cannot load {}{}: {}", form.runner->engine().name(), terms().original,
                         lacks_kernel ? " (give the operator's kernels with --custom-ops)" : "", failure.what());
    }
    return fmt::format(
        "no sample was found that {} accepts (give one with --sample-shape, --sample-range or --sample-inputs): {}",
        terms().original_model, failure.what());
  }
}

std::optional<std::string> Original::try_forms() {
  std::optional<std::string> first = sampler_->obstacle();
  if (first) return first;
  std::string note;
  for (Runner* runner : engines_.for_original()) {
    std::optional<std::string> obstacle = try_forms_in(*runner);
    if (!obstacle) {
      if (first) notes_.push_back(std::move(note));
      return std::nullopt;
    }
    if (first && has_loaded_) *first += fmt::format("; in {}, {}", runner->engine().name(), *obstacle);
    if (first) continue;
    note = has_loaded_ ? fmt::format("in {}, {}", runner->engine().name(), *obstacle) : *obstacle;
    first = std::move(obstacle);
  }
  return first;
}

std::optional<std::string> Original::try_forms_in(Runner& runner) {
  std::optional<std::string> obstacle;
  const std::string engine = runner.engine().name();
  for (const Form& form : forms_in(runner)) {
    const bool was_refused = obstacle.has_value();
    obstacle = try_form(form);
    if (obstacle) continue;
    if (form.arithmetic == Arithmetic::widened) {
      notes_.push_back(engine + " lacks 16-bit kernels for the input, so it was computed in float32");
    } else if (was_refused) {
      notes_.push_back(fmt::format("{} refuses {} as it is, so the reference is the input after repair alone", engine,
                                   terms().original));
    }
    break;
  }
  return obstacle;
}

const std::optional<std::string>& Original::prepare() {
  if (reference_ || obstacle_) return obstacle_;
  obstacle_ = try_forms();
  if (!obstacle_ || !side_ || has_loaded_) return obstacle_;
  opened_ = without_unknown_nodes(*source_.repaired);
  if (!opened_) return obstacle_;
  survey_model();
  if (try_forms()) {
    *obstacle_ += "; the parts around it do not run either, unless value_info declares the shapes of its results";
    return obstacle_;
  }
  const std::vector<const Node*> unknown = unknown_nodes_in(whole_graph());
  notes_.push_back(
      fmt::format("{} lacks the operator {}, so the parts before and after {} were compared, the latter on random data",
                  form_.runner->engine().name(), quote(unknown.front()->qualified_type()),
                  unknown.size() == 1 ? "it" : counted(unknown.size(), "unknown node")));
  obstacle_.reset();
  return obstacle_;
}

// The probes on which the two disagree, such as those without elements, are given up instead. Throws RuntimeFailure if
// the standby cannot run the model at all.
std::optional<std::string> Original::disagreement_with(Runner& standby) {
  const Side other = side_->run_by(standby);
  const Samples samples = pointers_to(reference_->samples());
  const Judgement judgement = judge(*side_, other, samples, Scrutiny::quick);
  if (!judgement.by_sample.front().has_run) other.run({samples.front()}).front().get();
  std::set<const Sample*> probes;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!judgement.by_sample[i].fails()) continue;
    if (samples[i]->role != SampleRole::probe) return samples[i]->description;
    probes.insert(samples[i]);
  }
  if (judgement.overall.fails()) return "the samples together";
  reference_->give_up(probes);
  return reference_->dropped_sample_taken_by(other);
}

void Original::move_to_standby(std::string_view model, const std::string& place) {
  notes_.push_back(fmt::format("{} and {} disagree on {} itself, on {}", chosen_engine().name(),
                               engines_.standby()->engine().name(), model, place));
  engines_.rely_on_standby();
  unreached_.reset();
  reference_.reset();
}

const std::optional<std::string>& Original::prepare_as_reference() {
  Runner* standby = engines_.standby();
  if (prepare() || standby == nullptr || is_on_standby() || std::exchange(was_cross_checked_, true)) return obstacle_;
  try {
    const std::optional<std::string> place = disagreement_with(*standby);
    runs_on_standby_too_ = true;
    if (place) move_to_standby(terms().original_model, *place);
  } catch (const RuntimeFailure&) {
    notes_.push_back(fmt::format("{} does not run {}, so nothing shows whether {} computes it rightly",
                                 standby->engine().name(), terms().original_model, chosen_engine().name()));
  }
  return prepare();
}

bool Original::moves_to_standby_for(const Side& candidate, const Samples& samples) try {
  if (!runs_on_standby_too_ || is_on_standby()) return false;
  const Judgement judgement = judge(*side_, candidate.run_by(*engines_.standby()), samples, Scrutiny::quick);
  const auto failed = std::ranges::find_if(judgement.by_sample, &Assessment::fails);
  if (failed == judgement.by_sample.end()) return false;
  move_to_standby(terms().candidate, samples[failed - judgement.by_sample.begin()]->description);
  return true;
} catch (const RuntimeFailure&) {
  // It may hold operators that are the other engine's alone.
  return false;
}

Side Original::native_side() {
  if (form_.arithmetic == Arithmetic::native) return *side_;
  return {*form_.runner, std::make_shared<const Runnable>(model(), "", Arithmetic::native, graph()), graph(),
          Candidate{model()}};
}

const Unreached& Original::unreached() {
  if (unreached_) return *unreached_;
  Samples samples = pointers_to(reference_->samples());
  std::erase_if(samples, [](const Sample* sample) { return sample->role == SampleRole::probe; });
  unreached_ = find_unreached(*side_, samples);
  if (opened_) {
    for (const Node* node : unknown_nodes_in(whole_graph())) unreached_->never_run.push_back("the " + node->describe());
  }
  return *unreached_;
}

std::vector<std::string> Original::notes() const {
  std::vector<std::string> notes = reference_->notes();
  if (reference_->missed_a_switch()) {
    notes.push_back(
        fmt::format("{} did not run with every setting of its bool and mode inputs, so a branch may be untested",
                    terms().original_model));
  }
  size_t inner_forks = 0;
  for_each_node(graph(),
                [&](const Node& node) { inner_forks += node.op == Op::If && !node.graph().is_main() ? 1 : 0; });
  if (inner_forks > 0 && source_.other.graph != nullptr)
    notes.push_back(
        fmt::format("it is not known whether both branches ran of {} within subgraphs", counted(inner_forks, "If")));
  const Engine& engine = chosen_engine();
  if (!takes_defaults(engine) && !sampler_->settings().empty())
    notes.push_back(engine.name() + " makes constants of the inputs that have defaults, so only those were tried");
  notes.insert(notes.end(), notes_.begin(), notes_.end());
  if (has_shared_draws(graph())) notes.emplace_back("both models were given the same random numbers");
  return notes;
}

Arithmetic Original::arithmetic_for(Model& candidate) const {
  if (!has_half_floats(candidate)) return Arithmetic::native;
  if (!simulates_) return form_.arithmetic;
  const bool sums_in_half = source_.target != nullptr && source_.target->sums_in_half() && !has_halves_;
  return sums_in_half ? Arithmetic::accumulated : Arithmetic::simulated;
}

std::optional<Side> Original::side_for(const Candidate& candidate, Arithmetic arithmetic) {
  if (!opened_)
    return Side(*form_.runner, std::make_shared<const Runnable>(candidate.model, candidate.path, arithmetic, graph()),
                graph(), candidate);
  std::unique_ptr<Model> model = candidate.path.empty() ? clone(candidate.model) : read_inferred(candidate.path);
  if (!remove_same_nodes(*model, whole_graph(), graph())) return std::nullopt;
  const auto owner = std::make_shared<const OwnedRunnable>(std::move(model), arithmetic, graph());
  return Side(*form_.runner, {owner, &owner->runnable}, graph(), candidate);
}

Allowance Original::allowance() const {
  const auto is_default = [&](const Value* output) { return criteria_.of(*output).is_default(); };
  if (purpose_ != Purpose::narrowing || std::ranges::none_of(graph().outputs(), is_default)) return Allowance::none;
  double weights = 0;
  for_each_node(graph(), [&](const Node& node) { weights += weight_elements(node); });
  return weights >= kWeightsWorthALooserBound ? Allowance::for_amplifiers : Allowance::none;
}

Judgement Original::judge(const Side& ours, const Side& theirs, const Samples& samples, Scrutiny scrutiny,
                          Allowance allowance, const RunResult* first_result) const {
  return onnxsmith::judge(
      {graph(), *dependence_, ours, theirs, criteria_, terms(), has_halves_, allowance, first_result}, samples,
      scrutiny);
}

}  // namespace onnxsmith
