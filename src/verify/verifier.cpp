#include "verify/verifier.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "infer/nominal_size.h"
#include "ir/interface.h"
#include "ops/runtime_schema.h"
#include "verify/confirmation.h"
#include "verify/coverage.h"
#include "verify/optimizer_check.h"
#include "verify/simulation.h"
#include "verify/trace.h"

namespace onnxsmith {
namespace {

void conclude(Verification& verdict, VerificationStatus status, std::string reason) {
  if (verdict.status != VerificationStatus::verified) return;
  verdict.status = status;
  verdict.reason = std::move(reason);
  if (status == VerificationStatus::differs) verdict.limits.clear();
}

// The ids of the nearest values from which one is computed, back to those that were taken.
std::set<std::uint32_t> left_out_before(const Value& value, const std::set<std::uint32_t>& taken, size_t most) {
  std::set<std::uint32_t> found;
  std::vector<const Value*> reached{&value};
  for (size_t i = 0; i < reached.size() && found.size() < most; ++i) {
    if (reached[i]->producer() == nullptr) continue;
    for (const Value* read : dependencies(*reached[i]->producer())) {
      if (read->producer() != nullptr && !taken.contains(read->id()) && found.insert(read->id()).second)
        reached.push_back(read);
    }
  }
  return found;
}

std::ptrdiff_t open_dims(const Value& input) {
  if (input.shape() == nullptr) return PTRDIFF_MAX;
  return std::ranges::count_if(*input.shape(), [](const Dim& dim) { return !dim.constant(); });
}

bool has_empty_input(const Sample& sample) {
  return std::ranges::any_of(sample.feeds, [](const auto& feed) { return feed.second.tensor.count() == 0; });
}

std::uint64_t input_elements(const Sample& sample) {
  std::uint64_t count = 0;
  for (const auto& [name, data] : sample.feeds) count += data.tensor.count();
  return count;
}

}  // namespace

Verifier::Verifier(OriginalSource source, Engines engines, const VerifyOptions& options, Purpose purpose,
                   bool simulates)
    : engines_(std::move(engines)),
      original_(std::move(source), engines_, options, purpose, simulates),
      purpose_(purpose) {}

// One that a user's rule has brought in.
std::string Verifier::lacking_operator(Model& candidate) const {
  std::set<std::string> unknown;
  for_each_node(candidate, [&](const Node& node) {
    if (!node.domain.empty() && !is_standard_operator(node) && node.function == nullptr)
      unknown.insert(node.qualified_type());
  });
  for_each_node(original_.whole_graph().model(), [&](const Node& node) { unknown.erase(node.qualified_type()); });
  return unknown.empty() ? "" : *unknown.begin();
}

std::vector<Sample> Verifier::samples_aimed_at(const Candidate& candidate) {
  std::map<std::string, const Value*> inputs;
  for (const Sampler::Input& input : original_.sampler().inputs()) {
    const Value* other = input.role.tables.empty()
                             ? nullptr
                             : find_input(candidate.model.graph(), candidate.renamed(input.value->name()));
    if (other != nullptr) inputs[input.value->name()] = other;
  }
  return original_.reference().aimed_at(inputs);
}

void Verifier::record(const Judgement& judgement, const Samples& samples, Verification& verdict) {
  verdict.status = VerificationStatus::verified;
  verdict.max_error = judgement.overall.error;
  verdict.measures = judgement.measures;
  verdict.notes.insert(verdict.notes.end(), judgement.notes.begin(), judgement.notes.end());
  verdict.limits = judgement.limits;
  Samples counted_samples;
  bool has_warned = false;
  size_t inconclusive = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = *samples[i];
    const Assessment& assessment = judgement.by_sample[i];
    if (assessment.is_inconclusive) {
      inconclusive += sample.role != SampleRole::probe ? 1 : 0;
      if (!assessment.warning.empty() && !std::exchange(has_warned, true))
        verdict.limits.push_back(fmt::format("on {}, {}", sample.description, assessment.warning));
    } else if (sample.role != SampleRole::probe) {
      counted_samples.push_back(&sample);
      verdict.samples.push_back(sample.description);
      verdict.max_error = std::max(*verdict.max_error, assessment.error);
      if (!assessment.warning.empty() && !std::exchange(has_warned, true))
        verdict.limits.push_back(fmt::format("on {}, {}, though the output as a whole keeps the tolerance",
                                             sample.description, assessment.warning));
      if (assessment.fails() || judgement.overall.fails()) failures_.samples.push_back(sample);
      if (assessment.fails()) conclude(verdict, VerificationStatus::differs, assessment.reason);
    } else if (assessment.fails()) {
      failures_.probes.push_back(sample);
      failures_.refused_empty_probes += !assessment.has_run && has_empty_input(sample) ? 1 : 0;
      verdict.limits.push_back(fmt::format("on {}, {}", sample.description, assessment.summary));
    } else {
      verdict.coverage.probes.push_back(sample.description);
    }
  }
  if (inconclusive > 0) {
    verdict.notes.push_back(fmt::format("{} left out, since rounding alone moves {} as much there",
                                        counted(inconclusive, "wider sample"), original_.terms().original_model));
  }
  if (judgement.overall.fails()) conclude(verdict, VerificationStatus::differs, judgement.overall.reason);
  if (!judgement.doubt.empty()) conclude(verdict, VerificationStatus::unverified, judgement.doubt);

  if (verdict.status == VerificationStatus::differs) verdict.limits.clear();
  counted_ = std::move(counted_samples);
}

void Verifier::rank_samples(const Judgement& judgement, const Samples& samples, const Model& candidate) {
  Magnitudes all;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Assessment& assessment = judgement.by_sample[i];
    if (assessment.is_inconclusive || samples[i]->role == SampleRole::probe) continue;
    merge_magnitudes(all, judgement.magnitudes[i]);
    const bool overflows = std::ranges::count(misfits_of_float16(candidate, judgement.magnitudes[i], DType::float16),
                                              Misfit::Kind::overflows, &Misfit::kind) > 0;
    failures_.excesses.emplace_back(*samples[i],
                                    std::max({assessment.excess, assessment.forgiven, overflows ? 1.0 : 0.0}));
    failures_.was_lenient = failures_.was_lenient || assessment.forgiven > 0;
  }
  failures_.strains_range = !misfits_of_float16(candidate, all, DType::float16).empty();
}

void Verifier::check_optimized(const Side& native, Allowance allowance, Verification& verdict) {
  std::optional<std::string> failure = optimizer_failure_of(native, original_, allowance);
  if (!failure) return;
  failures_.in_optimizer = true;
  // A model for another runtime need never meet this optimiser.
  const Target* target = original_.target();
  if (target != nullptr && !target->is_onnx_runtime()) {
    verdict.limits.push_back(std::move(*failure));
  } else {
    conclude(verdict, VerificationStatus::differs, std::move(*failure));
  }
}

void Verifier::check_detours(const Side& side, Verification& verdict) {
  const Unreached& unreached = original_.unreached();
  verdict.coverage.never_run = unreached.never_run;
  for (const Detour& detour : unreached.detours) {
    const std::optional<Side> led = take_detour(detour, side);
    const Samples samples = pointers_to(detour.samples);
    const Judgement judgement = led ? original_.judge(detour.original, *led, samples, Scrutiny::quick) : Judgement();
    const auto failed = std::ranges::find_if(judgement.by_sample, &Assessment::fails);
    if (led && failed == judgement.by_sample.end()) {
      verdict.coverage.probes.push_back(detour.part + ", on its own");
    } else if (!led || !means_the_same(detour, original_.side(), side, original_.criteria().tolerance())) {
      verdict.coverage.never_run.push_back(detour.part);
    } else {
      failures_.detours.push_back(&detour);
      std::string finding =
          fmt::format("no sample reaches {}, and when that is run on its own, {}", detour.part, failed->summary);
      if (purpose_ == Purpose::comparing) {
        conclude(verdict, detour.is_branch ? VerificationStatus::unverified : VerificationStatus::differs,
                 std::move(finding));
      } else {
        verdict.limits.push_back(std::move(finding));
      }
    }
  }
}

void Verifier::check_lone_branches(const Side& side, Verification& verdict) const {
  const auto check = [&](const Side& one, const Side& other, std::string_view name) {
    if (const std::optional<std::string> part = untaken_branch_only_in(one, other, counted_)) {
      conclude(
          verdict, VerificationStatus::unverified,
          fmt::format(
              "no sample reaches {}, which only {} has (give one that does with --sample-inputs or --sample-shape)",
              *part, name));
    }
  };
  // With fixed sizes, the candidate may rightly lack a branch for other sizes.
  const bool fixes_sizes = std::ranges::any_of(original_.graph().inputs(), [&](const Value* input) {
    const Value* other = find_input(side.graph(), side.own_name(input->name()));
    return other != nullptr && open_dims(*other) < open_dims(*input);
  });
  if (!fixes_sizes) check(original_.side(), side, original_.terms().original);
  check(side, original_.side(), original_.terms().candidate);
}

void Verifier::compare_with(const Candidate& candidate, Verification& verdict) {
  // No other engine's optimiser can be switched off, and ONNX Runtime's is of no concern to a model for another.
  const bool is_for_onnx_runtime = engines_.chosen().engine().kind() == EngineKind::onnxruntime;
  const Arithmetic arithmetic = original_.arithmetic_for(candidate.model);
  const std::optional<Side> side = original_.side_for(candidate, arithmetic);
  if (!side) {
    verdict.reason = fmt::format("{} lacks an operator of {}, whose nodes are not the same in {}{}", verdict.engine,
                                 original_.terms().original, original_.terms().candidate,
                                 is_for_onnx_runtime ? " (give its kernels with --custom-ops)" : "");
    return;
  }
  aimed_ = samples_aimed_at(candidate);
  Samples samples = pointers_to(original_.reference().samples());
  std::ranges::copy(pointers_to(aimed_), std::back_inserter(samples));
  // It cannot follow a default that it does not take, and the report of the interface says so.
  std::erase_if(samples, [&](const Sample* sample) {
    return sample->recipe && sample->recipe->how.overrides_defaults &&
           std::ranges::any_of(original_.sampler().settings(), [&](const Value* setting) {
             return !setting->uses().empty() && find_input(side->graph(), side->own_name(setting->name())) == nullptr;
           });
  });
  // Nor can a part of a model hand on its state.
  if (side->outputs().size() != original_.side().outputs().size())
    std::erase_if(samples, [](const Sample* sample) { return sample->steps > 1; });
  verdict.notes = original_.notes();
  const bool saves_a_run = is_for_onnx_runtime && arithmetic == Arithmetic::native &&
                           original_.reference().is_costly() && samples.size() > 1;
  const std::optional<RunResult> optimized = saves_a_run ? agreeing_optimized_result(*side, original_) : std::nullopt;
  const Allowance allowance = original_.allowance();
  const Judgement judgement = original_.judge(original_.side(), *side, samples, Scrutiny::thorough, allowance,
                                              optimized ? &*optimized : nullptr);
  record(judgement, samples, verdict);
  if (verdict.status == VerificationStatus::verified && !counted_.empty() &&
      original_.moves_to_standby_for(*side, counted_)) {
    verdict = check(candidate);
    return;
  }
  if (purpose_ == Purpose::narrowing && is_simulation(arithmetic)) rank_samples(judgement, samples, candidate.model);
  const auto native = [&] {
    return arithmetic == Arithmetic::native ? *side : *original_.side_for(candidate, Arithmetic::native);
  };
  if (verdict.status == VerificationStatus::verified && is_for_onnx_runtime && !optimized)
    check_optimized(native(), allowance, verdict);
  if (verdict.status == VerificationStatus::verified) check_detours(*side, verdict);
  if (verdict.status == VerificationStatus::verified && purpose_ == Purpose::comparing)
    check_lone_branches(*side, verdict);
  if (verdict.status == VerificationStatus::verified && original_.is_on_standby())
    confirm_in_chosen_engine(native(), original_, counted_, allowance, verdict);
  describe_coverage(original_.sampler(), counted_, verdict.coverage);

  if (side->runnable().was_lowered())
    verdict.notes.push_back(
        fmt::format("it ran at opset {}, the newest that the bundled runtime loads", newest_runtime_opset()));
  if (side->runnable().is_large()) verdict.notes.emplace_back("it ran in pieces, to bound the memory");
  if (!candidate.batch_axes.empty())
    verdict.notes.emplace_back("the result ran on whole batches, and the input on one sample at a time");
  if (is_simulation(arithmetic) && verdict.status == VerificationStatus::verified)
    verdict.notes.push_back(
        fmt::format("16-bit floats were simulated, by rounding after every operator{}",
                    arithmetic == Arithmetic::accumulated ? " and adding the error of 16-bit sums" : ""));
}

Verification Verifier::check(const Candidate& candidate) {
  Engine& engine = engines_.chosen().engine();
  const Terms& terms = original_.terms();
  Verification verdict{.status = VerificationStatus::unverified, .tolerance = original_.criteria().tolerance()};
  failures_ = {};
  counted_.clear();
  try {
    attribute_to(engine, verdict);
    if (const std::optional<std::string>& obstacle = original_.prepare_as_reference()) {
      verdict.reason = *obstacle;
    } else {
      attribute_to(original_.side().runner().engine(), verdict);
      compare_with(candidate, verdict);
    }
  } catch (const RuntimeFailure& failure) {
    const std::string custom = lacking_operator(candidate.model);
    if (!custom.empty() && failure.cause == RuntimeFailure::Cause::unknown_operator) {
      return {.status = VerificationStatus::unverified,
              .reason = fmt::format("the result holds the operator {}, which {} does not have", quote(custom),
                                    verdict.engine),
              .runtime_version = verdict.runtime_version,
              .engine = verdict.engine};
    }
    // The input has run, so a refusal can only be of the result.
    const bool result_fails = failure.blames_model();
    if (result_fails && original_.is_on_standby() && purpose_ == Purpose::comparing) {
      // It may well run in the chosen engine.
      verdict.status = VerificationStatus::unverified;
      verdict.reason = fmt::format("{} had to run in {}, where {} does not: {}", terms.original, verdict.engine,
                                   terms.candidate, failure.what());
      return verdict;
    }
    verdict.status = result_fails ? VerificationStatus::differs : VerificationStatus::unverified;
    verdict.reason = result_fails
                         ? fmt::format("{} runs, but {} does not: {}", terms.original, terms.candidate, failure.what())
                         : fmt::format("the run was given up: {}", failure.what());
  }
  return verdict;
}

std::optional<std::string> Verifier::optimizer_failure(const Candidate& candidate) {
  const std::optional<Side> side = original_.side_for(candidate, Arithmetic::native);
  return side ? optimizer_failure_of(*side, original_, original_.allowance()) : std::nullopt;
}

std::vector<ValueError> Verifier::errors_of(const Candidate& candidate, const std::vector<const Value*>& wanted) {
  const std::optional<Side> side = original_.side_for(candidate, original_.arithmetic_for(candidate.model));
  if (!side) return {};
  std::set<std::string_view> names;
  for (const Value* value : wanted) names.insert(value->name());
  std::vector<const Value*> values;
  for_each_value(original_.graph(), [&](const Value& value) {
    if (names.contains(value.name()) && side->computes(value.name()) && original_.side().computes(value.name()))
      values.push_back(&value);
  });
  return trace_errors(original_.side(), *side, counted_, values);
}

std::vector<ValueError> Verifier::trace(const Candidate& candidate, const Value* before) {
  constexpr double kQuickBytes = 256 << 20;
  const std::optional<Side> side = original_.side_for(candidate, original_.arithmetic_for(candidate.model));
  if (!side) return {};
  const Dependence& dependence = original_.dependence();
  std::vector<const Value*> values;
  double bytes = 0;
  for_each_value(original_.graph(), [&](const Value& value) {
    const bool is_inner =
        value.producer() != nullptr && is_arithmetic(value.dtype()) && dependence.on_inputs[value.id()];
    if ((!is_inner && !value.is_output()) || dependence.on_chance[value.id()] || !side->computes(value.name()) ||
        !original_.side().computes(value.name()))
      return;
    values.push_back(&value);
    bytes += nominal_bytes(value);
  });
  const auto step = static_cast<size_t>(bytes / kQuickBytes + 1);
  std::set<std::uint32_t> spread;
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % step == 0 || values[i]->is_output()) spread.insert(values[i]->id());
  }
  const std::set<std::uint32_t> wanted = before != nullptr ? left_out_before(*before, spread, 4 * step) : spread;
  std::erase_if(values, [&](const Value* value) { return !wanted.contains(value->id()); });
  const Sample& sample = failures_.samples.empty() ? original_.reference().samples().front()
                                                   : *std::ranges::min_element(failures_.samples, {}, input_elements);
  return trace_errors(original_.side(), *side, {&sample}, values);
}

}  // namespace onnxsmith
