#include "verify/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace onnxsmith {
namespace {

// For a Log or a Sqrt at the input; for pixels; for an output that noise in the natural range leaves saturated.
constexpr SampleRange kOtherRanges[] = {{0, 1}, {0, 255}, {-30, 30}};

class Search {
 public:
  Search(Session& session, const Graph& graph, const Sampler& sampler, const Dependence& dependence)
      : session_(session), graph_(graph), sampler_(sampler), dependence_(dependence), names_(output_names(graph)) {}

  Reference run() {
    for (const GivenInputs& given : sampler_.given()) {
      given_ = &given;
      shapes_ = sampler_.shapes(given);
      if (given.empty()) {
        guess_samples();
      } else if (!add_sample({}, 0)) {
        throw_first_failure();
      }
    }
    return std::move(reference_);
  }

 private:
  struct Run {
    Sample sample;
    std::vector<RuntimeValue> outputs;
  };

  [[noreturn]] void throw_first_failure() const {
    if (first_failure_) throw RuntimeFailure(*first_failure_);
    throw RuntimeFailure(RuntimeFailure::Cause::refused, "its input shapes are too large");
  }

  Sample draw(const InputShapes& shapes, const Draw& how) const {
    constexpr double kMostDrawnElements = 1 << 29;
    double elements = 0;
    for (const auto& [name, shape] : shapes)
      elements += given_->contains(name) ? 0 : static_cast<double>(*element_count(shape));
    const RuntimeFailure too_large(RuntimeFailure::Cause::out_of_memory,
                                   fmt::format("inputs of {:.2g} elements are over the memory budget", elements));
    if (elements > kMostDrawnElements) throw RuntimeFailure(too_large);
    try {
      return sampler_.draw(*given_, shapes, how);
    } catch (const std::bad_alloc&) {
      throw RuntimeFailure(too_large);
    }
  }

  std::optional<Run> attempt(const InputShapes& shapes, const Draw& how) {
    constexpr int kMostShortages = 3;
    if (shortages_ >= kMostShortages) return std::nullopt;
    Sample sample = draw(shapes, how);
    try {
      std::vector<RuntimeValue> outputs = session_.run(sample.feeds, names_);
      return Run{std::move(sample), std::move(outputs)};
    } catch (const RuntimeFailure& failure) {
      if (failure.cause == RuntimeFailure::Cause::out_of_memory) {
        // A guessed size may be what needs the memory, so other sizes get a chance.
        if (++shortages_ > 1 && reference_.samples.empty()) throw;
      } else if (!failure.blames_model()) {
        throw;
      }
      if (!first_failure_)
        first_failure_.emplace(failure.cause, fmt::format("with {}: {}", sample.description, failure.what()));
      return std::nullopt;
    }
  }

  // Tries each set of shapes, starting at `first`. Returns the one that ran.
  std::optional<size_t> add_sample(Draw how, size_t first) {
    for (size_t i = 0; i < shapes_.size(); ++i) {
      const size_t chosen = (first + i) % shapes_.size();
      std::optional<Run> result = attempt(shapes_[chosen], how);
      if (!result) continue;
      reference_.samples.push_back(std::move(result->sample));
      reference_.outputs.push_back(std::move(result->outputs));
      return chosen;
    }
    return std::nullopt;
  }

  size_t silent_outputs(const std::vector<RuntimeValue>& outputs) const {
    size_t count = 0;
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const Value& value = *graph_.outputs()[slot];
      const bool should_vary = is_float(value.dtype()) && dependence_.on_inputs[value.id()];
      count += should_vary && !is_informative(value, std::array{&outputs[slot]}) ? 1 : 0;
    }
    return count;
  }

  // Replaces the first sample where another range of floats makes more outputs informative.
  SampleRange best_range(const InputShapes& shapes, Draw how) {
    SampleRange best = how.floats;
    size_t fewest = sampler_.guesses_floats() ? silent_outputs(reference_.outputs.front()) : 0;
    for (const SampleRange& range : kOtherRanges) {
      if (fewest == 0) break;
      how.floats = range;
      std::optional<Run> result = attempt(shapes, how);
      const size_t silent = result ? silent_outputs(result->outputs) : fewest;
      if (silent >= fewest) continue;
      fewest = silent;
      best = range;
      reference_.samples.front() = std::move(result->sample);
      reference_.outputs.front() = std::move(result->outputs);
      reference_.notes = {
          fmt::format("floats were drawn from [{}, {}), since [-1, 1) gave constant, saturated or NaN outputs",
                      range.low, range.high)};
    }
    return best;
  }

  void guess_samples() {
    Draw how;
    std::optional<size_t> found = add_sample(how, 0);
    for (const Draw::Integers integers : {Draw::Integers::ones, Draw::Integers::zeros}) {
      if (found || !sampler_.guesses_integers()) break;
      how.integers = integers;
      found = add_sample(how, 0);
    }
    if (!found && sampler_.switch_count() > 0) {
      how = {.index = 1};
      found = add_sample(how, 0);
    }
    if (!found) throw_first_failure();
    how.floats = best_range(shapes_[*found], how);

    const size_t switches = sampler_.switch_count();
    const size_t draws = 2 + (switches > 1 ? 2 * std::min<size_t>(std::bit_width(switches - 1), 3) : 0);
    const bool ran_switched_on = how.index == 0;
    bool missed_a_side = !ran_switched_on;
    while (++how.index < draws) {
      if (add_sample(how, *found + 1) || switches == 0) continue;
      missed_a_side = true;
      if (reference_.samples.size() < 2) add_sample({how.index, how.floats, how.integers, false}, *found + 1);
    }
    reference_.missed_a_switch = missed_a_side;
  }

  Session& session_;
  const Graph& graph_;
  const Sampler& sampler_;
  const Dependence& dependence_;
  std::vector<std::string> names_;
  const GivenInputs* given_ = nullptr;
  std::vector<InputShapes> shapes_;
  std::optional<RuntimeFailure> first_failure_;
  int shortages_ = 0;
  Reference reference_;
};

}  // namespace

std::vector<std::string> output_names(const Graph& graph) {
  std::vector<std::string> names(graph.visible_output_count());
  for (size_t slot = 0; slot < names.size(); ++slot) names[slot] = graph.outputs()[slot]->name();
  return names;
}

Reference find_reference(Session& session, const Graph& graph, const Sampler& sampler, const Dependence& dependence) {
  return Search(session, graph, sampler, dependence).run();
}

}  // namespace onnxsmith
