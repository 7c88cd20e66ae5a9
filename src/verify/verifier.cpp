#include "verify/verifier.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/summary.h"
#include "base/fail.h"
#include "format/encode.h"
#include "infer/nominal_size.h"
#include "ir/interface.h"
#include "ops/runtime_schema.h"
#include "tensor/recipes.h"
#include "transforms/retype/retype.h"
#include "verify/batching.h"
#include "verify/comparison.h"
#include "verify/pinned_draws.h"

namespace onnxsmith {
namespace {

// With --convert-io, and for inner values, the two sides differ in their float types.
RuntimeValue in_type(RuntimeValue data, DType dtype) {
  const DType own = data.tensor.dtype();
  if (own != dtype && is_float(own) && is_float(dtype) && own != DType::float64)
    data.tensor = converted(data.tensor, dtype);
  for (RuntimeValue& item : data.items) item = in_type(std::move(item), dtype);
  return data;
}

RuntimeValue widened(const RuntimeValue& data) { return in_type(data, DType::float32); }

Feeds fitted_to(const Candidate& side, Feeds feeds) {
  for (auto& [name, data] : feeds) {
    name = side.renamed(name);
    const Value* input = find_input(side.model.graph(), name);
    if (input == nullptr) continue;
    data = in_type_of(input->dtype(), in_type(std::move(data), element_type(input->type)));
  }
  return feeds;
}

bool gives_doubles(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.outputs(), name, &Value::name);
  return found != graph.outputs().end() && element_type((*found)->type) == DType::float64;
}

std::set<std::string_view> computed_names(const Graph& graph) {
  std::set<std::string_view> names;
  for_each_value(graph, [&](const Value& value) {
    if (value.producer() != nullptr || value.is_output()) names.insert(value.name());
  });
  return names;
}

}  // namespace

Verifier::Verifier(const Original& original, std::unique_ptr<Engine> engine, const VerifyOptions& options, bool narrows,
                   const Terms& terms)
    : original_(original),
      dependence_(*original.repaired),
      sampler_(*original.repaired, options, original.target),
      engine_(std::move(engine)),
      terms_(terms),
      narrows_(narrows),
      tolerance_(options.tolerance.value_or(narrows || has_half_floats(*original.repaired) ? 1e-2 : 1e-3)) {
  if (options.runtime_library.empty() && options.provider.empty()) return;
  try {
    engine_->version();
  } catch (const RuntimeFailure& failure) {
    fail_usage("{}\nGive --runtime-library the path of a libonnxruntime.so{}.", failure.what(),
               options.provider.empty() ? "" : " with that provider, or install its Python package");
  }
}

// Returns why the model cannot serve, if it cannot.
std::optional<std::string> Verifier::try_reference(const std::filesystem::path& path) {
  std::string stage = fmt::format("{} cannot load {}", engine_->name(), terms_.original);
  std::string_view advice;
  try {
    Session& session = engine_->load({path});
    stage = fmt::format("no sample was found that {} accepts", terms_.original_model);
    advice = " (give one with --sample-shape, --sample-range or --sample-inputs)";
    reference_ = find_reference(session, original_.repaired->graph(), sampler_, dependence_);
    if (reference_->missed_a_switch) {
      reference_->notes.push_back(
          fmt::format("{} did not run with every setting of its bool and mode inputs, so a branch may be untested",
                      terms_.original_model));
    }
    reference_path_ = path;
    return std::nullopt;
  } catch (const RuntimeFailure& failure) {
    // Repair also removes imports that make a model seem too new.
    const bool may_be_mended =
        failure.cause == RuntimeFailure::Cause::unavailable && original_.was_repaired && path == original_.path;
    if (!failure.blames_model() && !may_be_mended) throw;
    return fmt::format("{}{}: {}", stage, advice, failure.what());
  }
}

std::optional<std::string> Verifier::prepare() {
  if (auto obstacle = sampler_.obstacle()) return obstacle;
  const bool has_halves = has_half_floats(*original_.repaired);
  const bool simulates = has_halves && narrows_;
  std::optional<std::string> refusal;
  if (!original_.path.empty() && !simulates && !needs_adapting(original_.repaired->graph())) {
    refusal = try_reference(original_.path);
    if (!refusal || !(original_.was_repaired || has_halves)) return refusal;
  }
  repaired_file_.emplace(*original_.repaired, Arithmetic::native);
  std::optional<std::string> obstacle = simulates ? "" : try_reference(repaired_file_->path());
  if (!obstacle && refusal)
    reference_->notes.push_back(fmt::format("{} refuses {} as it is, so the reference is the input after repair alone",
                                            engine_->name(), terms_.original));
  if (!obstacle || !has_halves) return obstacle;

  widened_file_.emplace(Candidate{*original_.repaired, repaired_file_->path()},
                        simulates ? Arithmetic::simulated : Arithmetic::widened);
  obstacle = try_reference(widened_file_->path());
  if (!obstacle && !simulates)
    reference_->notes.push_back(engine_->name() + " lacks 16-bit kernels for the input, so it was computed in float32");
  return obstacle;
}

// A model that was cut is fed what the original holds at the cut.
std::vector<Feeds> Verifier::feeds_for(const Candidate& side) const {
  const std::vector<std::string> outputs = output_names(original_.repaired->graph());
  std::vector<Feeds> samples;
  for (size_t i = 0; i < reference_->samples.size(); ++i) {
    Feeds& feeds = samples.emplace_back(reference_->samples[i].feeds);
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      if (find_input(original_.repaired->graph(), outputs[slot]) == nullptr)
        feeds.emplace_back(outputs[slot], reference_->outputs[i][slot]);
    }
    std::erase_if(
        feeds, [&](const auto& feed) { return find_input(side.model.graph(), side.renamed(feed.first)) == nullptr; });
  }
  return samples;
}

// One that a user's rule has brought in.
std::string Verifier::lacking_operator(Model& candidate) const {
  std::set<std::string> unknown;
  for_each_node(candidate, [&](const Node& node) {
    if (!node.domain.empty() && !is_standard_operator(node) && node.function == nullptr)
      unknown.insert(node.qualified_type());
  });
  for_each_node(*original_.repaired, [&](const Node& node) { unknown.erase(node.qualified_type()); });
  return unknown.empty() ? "" : *unknown.begin();
}

Results Verifier::run(const Candidate& side, const std::vector<std::string>& probes) {
  std::vector<std::string> names = output_names(original_.repaired->graph());
  const std::vector<std::string> own_outputs = output_names(side.model.graph());
  const auto is_own_output = [&](const std::string& name) { return std::ranges::count(own_outputs, name) > 0; };
  std::erase_if(names, [&](const std::string& name) { return !is_own_output(side.renamed(name)); });
  names.insert(names.end(), probes.begin(), probes.end());
  std::vector<std::string> own_names(names.size());
  std::ranges::transform(names, own_names.begin(), std::cref(side.renamed));
  std::vector<std::string> added = own_names;
  std::erase_if(added, is_own_output);

  const bool is_known = &side.model == original_.repaired && probes.empty();
  Session* session = is_known ? nullptr : &engine_->load({.path = side.path, .added_outputs = added});
  const std::vector<Feeds> samples = feeds_for(side);
  Results results(samples.size());
  for (size_t i = 0; i < results.size() && !names.empty(); ++i) {
    const Batch batch(samples, i, side);
    const std::vector<RuntimeValue> outputs =
        is_known ? reference_->outputs[i] : session->run(fitted_to(side, batch.feeds()), own_names);
    for (size_t slot = 0; slot < names.size(); ++slot) {
      RuntimeValue& result = results[i][names[slot]] = widened(batch.part_of(names[slot], outputs[slot]));
      if (side.has_narrowed_doubles && gives_doubles(original_.repaired->graph(), names[slot]))
        result = in_type(result, DType::float64);
    }
  }
  return results;
}

void Verifier::compare_with(const Candidate& candidate, Verification& verdict, bool stops_at_difference) {
  verdict.notes = reference_->notes;
  for (const Sample& sample : reference_->samples) verdict.samples.push_back(sample.description);
  judge({original_.repaired->graph(), candidate.model.graph(), candidate.renamed, dependence_, terms_, tolerance_,
         stops_at_difference,
         [&](const std::vector<std::string>& probes) { return run({*original_.repaired, reference_path_}, probes); },
         [&](const std::vector<std::string>& probes) { return run(candidate, probes); }},
        verdict);
}

Arithmetic Verifier::arithmetic_for(Model& candidate) const {
  if (!has_half_floats(candidate)) return Arithmetic::native;
  return narrows_ ? Arithmetic::simulated : widened_file_ ? Arithmetic::widened : Arithmetic::native;
}

std::vector<ValueError> Verifier::errors_of(const Candidate& candidate, Values which) {
  constexpr double kBatchBytes = 256 << 20;
  const std::set<std::string_view> shared = computed_names(candidate.model.graph());
  std::vector<std::vector<const Value*>> batches(1);
  double total = 0;
  const auto is_wanted = [&](const Value& value) {
    const bool is_inner = which != Values::outputs && value.producer() != nullptr && is_arithmetic(value.dtype()) &&
                          dependence_.on_inputs[value.id()];
    return (is_inner || value.is_output()) && !dependence_.on_chance[value.id()] &&
           shared.contains(candidate.renamed(value.name()));
  };
  for_each_value(original_.repaired->graph(),
                 [&](const Value& value) { total += is_wanted(value) ? nominal_bytes(value) : 0; });
  const auto step = static_cast<size_t>(which == Values::some ? total / kBatchBytes + 1 : 1);
  size_t count = 0;
  double bytes = 0;
  for_each_value(original_.repaired->graph(), [&](const Value& value) {
    if (!is_wanted(value) || (count++ % step != 0 && !value.is_output())) return;
    if (bytes > kBatchBytes && !value.is_output()) {
      batches.emplace_back();
      bytes = 0;
    }
    bytes += nominal_bytes(value);
    batches.back().push_back(&value);
  });

  std::vector<ValueError> errors;
  try {
    const Runnable runnable(candidate, arithmetic_for(candidate.model));
    for (const std::vector<const Value*>& batch : batches) {
      std::vector<std::string> probes;
      for (const Value* value : batch) {
        if (!value->is_output()) probes.push_back(value->name());
      }
      const Results expected = run({*original_.repaired, reference_path_}, probes);
      const Results actual = run(candidate.at(runnable.path()), probes);
      for (const Value* value : batch) {
        const std::string& name = value->name();
        if (!actual.front().contains(name)) continue;
        ValueError& found =
            errors.emplace_back(ValueError{name, value->producer() != nullptr ? value->producer()->name : ""});
        for (size_t i = 0; i < expected.size(); ++i) {
          const RuntimeValue& wanted = expected[i].at(name);
          found.error = std::max(
              found.error, compare(wanted, value->is_output() ? actual[i].at(name)
                                                              : in_type_of(wanted.tensor.dtype(), actual[i].at(name)))
                               .error);
        }
      }
    }
  } catch (const RuntimeFailure&) {
    return errors;
  }
  return errors;
}

std::optional<std::string> Verifier::optimizer_failure(const Candidate& candidate) {
  if (has_dtype(candidate.model, DType::bfloat16)) return std::nullopt;  // the runtime has too few kernels
  const auto failure_of = [&](const Candidate& side) -> std::optional<std::string> {
    try {
      Session& session = engine_->load({.path = side.path, .optimized = true});
      session.run(fitted_to(side, feeds_for(side).front()), output_names(side.model.graph()));
      return std::nullopt;
    } catch (const RuntimeFailure& failure) {
      return failure.blames_model() ? std::optional(failure.what()) : std::nullopt;
    }
  };
  const std::optional<std::string> failure = failure_of(candidate);
  const std::filesystem::path& input = repaired_file_ ? repaired_file_->path() : original_.path;
  return failure && !failure_of({*original_.repaired, input}) ? failure : std::nullopt;
}

Verification Verifier::check(const Candidate& candidate) {
  Verification verdict{
      .status = VerificationStatus::unverified, .tolerance = tolerance_, .provider = engine_->provider()};
  try {
    verdict.runtime_version = engine_->version();
    if (!reference_ && !obstacle_) obstacle_ = prepare();
    if (obstacle_) {
      verdict.reason = *obstacle_;
      return verdict;
    }
    const Arithmetic arithmetic = arithmetic_for(candidate.model);
    const Runnable runnable(candidate, arithmetic);
    compare_with(candidate.at(runnable.path()), verdict, true);
    if (has_draws_to_pin(original_.repaired->graph()))
      verdict.notes.emplace_back("both models ran with their random numbers held at a constant");
    if (runnable.was_lowered())
      verdict.notes.push_back(
          fmt::format("it ran at opset {}, the newest that the bundled runtime loads", newest_runtime_opset()));
    if (!candidate.batch_axes.empty())
      verdict.notes.emplace_back("the result ran on whole batches, and the input on one sample at a time");
    if (arithmetic != Arithmetic::simulated || verdict.status != VerificationStatus::verified) return verdict;
    verdict.notes.emplace_back("16-bit floats were simulated, by rounding after every operator");
    if (const std::optional<std::string> failure = optimizer_failure(candidate)) {
      verdict.status = VerificationStatus::differs;
      verdict.reason = fmt::format("{} runs at {}'s default optimisation level, but {} does not: {}", terms_.original,
                                   engine_->name(), terms_.candidate, *failure);
    }
  } catch (const RuntimeFailure& failure) {
    const std::string custom = lacking_operator(candidate.model);
    if (!custom.empty() && failure.cause == RuntimeFailure::Cause::unknown_operator) {
      return {.status = VerificationStatus::unverified,
              .reason = fmt::format("the result holds the operator {}, which {} does not have", quote(custom),
                                    engine_->name()),
              .runtime_version = verdict.runtime_version};
    }
    // The input ran on these very samples, so a refusal can only be of the result.
    const bool result_fails = failure.blames_model();
    verdict.status = result_fails ? VerificationStatus::differs : VerificationStatus::unverified;
    verdict.reason =
        result_fails ? fmt::format("{} runs, but {} does not: {}", terms_.original, terms_.candidate, failure.what())
                     : fmt::format("the run was given up: {}", failure.what());
  }
  return verdict;
}

double Verifier::simulated_error(Model& candidate) {
  try {
    Verification verdict;
    const Runnable runnable(candidate, Arithmetic::simulated);
    compare_with({candidate, runnable.path()}, verdict, false);
    return verdict.max_error.value_or(INFINITY);
  } catch (const RuntimeFailure&) {
    return INFINITY;
  }
}

std::vector<double> Verifier::largest_values(Model& model, const std::vector<std::string>& outputs) {
  std::vector<double> largest(outputs.size());
  try {
    const Runnable runnable(model, has_half_floats(model) ? Arithmetic::widened : Arithmetic::native);
    Session& session = engine_->load({runnable.path()});
    for (const Feeds& feeds : feeds_for({model})) {
      const std::vector<RuntimeValue> data = session.run(feeds, outputs);
      for (size_t i = 0; i < data.size(); ++i) {
        for (const double number : data[i].tensor.doubles())
          largest[i] = std::isfinite(number) ? std::max(largest[i], number) : largest[i];
      }
    }
  } catch (const RuntimeFailure&) {
    largest.clear();
  }
  return largest;
}

}  // namespace onnxsmith
