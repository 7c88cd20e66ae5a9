#include "verify/reference.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "verify/comparison.h"
#include "verify/samples/decoder_steps.h"
#include "verify/samples/stacked.h"
#include "verify/samples/states.h"

namespace onnxsmith {
namespace {

// For a Log or a Sqrt at the input; for pixels; for an output that noise in the natural range leaves saturated.
constexpr SampleRange kOtherRanges[] = {{0, 1}, {0, 255}, {-30, 30}};

// The same draw on each set of shapes, from the one at `first` on.
Wish on_each(const std::vector<SampleShapes>& sizes, size_t first, const Draw& how, const GivenInputs& given = {}) {
  Wish wish;
  for (size_t i = 0; i < sizes.size(); ++i) wish.push_back({given, sizes[(first + i) % sizes.size()].shapes, how});
  return wish;
}

void append(Wish& wish, const Wish& more) { wish.insert(wish.end(), more.begin(), more.end()); }

bool holds_nan(const RuntimeValue& data) {
  if (!is_float(data.tensor.dtype())) return false;
  return with_numbers(
      [](const auto& numbers) { return std::ranges::any_of(numbers, [](auto number) { return std::isnan(number); }); },
      data.tensor);
}

}  // namespace

Reference::Reference(const Side& original, const Sampler& sampler, const Dependence& dependence,
                     const Settings& settings)
    : original_(original), sampler_(sampler), dependence_(dependence), settings_(settings) {
  if (sampler.given().empty()) {
    guess();
  } else {
    take_given();
  }
  if (settings.follows_states) follow_states();
}

void Reference::follow_states() {
  constexpr double kBudget = 4e9;
  keep_if_it_runs(with_many_steps(sampler_.model().graph(), samples_.front(), kBudget));
}

void Reference::keep_if_it_runs(std::optional<Sample> sample) {
  if (!sample) return;
  RunResult outcome = std::move(original_.run({&*sample}).front());
  sample->expected = std::move(outcome.values);
  if (!outcome.failure && !is_beyond_the_model(*sample) && stays_in_scale(*sample, samples_.front()))
    samples_.push_back(std::move(*sample));
}

void Reference::throw_first_failure() const {
  if (first_failure_) throw RuntimeFailure(*first_failure_);
  throw RuntimeFailure(RuntimeFailure::Cause::refused, "its input shapes are too large");
}

std::optional<Sample> Reference::draw(const Recipe& recipe) {
  constexpr double kMostDrawnElements = 1 << 29;
  constexpr int kMostShortages = 3;
  if (shortages_ >= kMostShortages) return std::nullopt;
  double elements = 0;
  for (const auto& [name, shape] : recipe.shapes)
    elements += recipe.given.contains(name) ? 0 : static_cast<double>(*element_count(shape));
  const RuntimeFailure too_large(RuntimeFailure::Cause::out_of_memory,
                                 fmt::format("inputs of {:.2g} elements are over the memory budget", elements));
  if (elements > kMostDrawnElements) throw RuntimeFailure(too_large);
  try {
    return sampler_.draw(recipe);
  } catch (const std::bad_alloc&) {
    throw RuntimeFailure(too_large);
  }
}

void Reference::note_failure(const RuntimeFailure& failure, const Sample& sample) {
  if (sample.role != SampleRole::core) return;
  if (failure.cause == RuntimeFailure::Cause::out_of_memory) {
    // A guessed size may be what needs the memory, so other sizes get a chance.
    if (++shortages_ > 1 && samples_.empty()) throw RuntimeFailure(failure);
  } else if (!failure.blames_model()) {
    throw RuntimeFailure(failure);
  }
  if (!first_failure_)
    first_failure_.emplace(failure.cause, fmt::format("with {}: {}", sample.description, failure.what()));
}

// What a model makes of NaN is seldom defined, so a sample that brings one where the first did not is of no use.
bool Reference::is_beyond_the_model(const Sample& sample) const {
  return sample.role != SampleRole::core && std::ranges::any_of(sample.expected, [&](const auto& output) {
           return holds_nan(output.second) && !holds_nan(samples_.front().expected.at(output.first));
         });
}

// All wishes take their turns together, since a large model is loaded piece by piece for each round.
std::vector<std::optional<Sample>> Reference::fulfil(const std::vector<Wish>& wishes) {
  std::vector<std::optional<Sample>> found(wishes.size());
  for (size_t round = 0;; ++round) {
    std::vector<Sample> drawn;
    std::vector<size_t> owners;
    for (size_t i = 0; i < wishes.size(); ++i) {
      std::optional<Sample> sample = !found[i] && round < wishes[i].size() ? draw(wishes[i][round]) : std::nullopt;
      if (!sample) continue;
      drawn.push_back(std::move(*sample));
      owners.push_back(i);
    }
    if (drawn.empty()) return found;
    std::vector<RunResult> outcomes = original_.run(pointers_to(drawn));
    for (size_t i = 0; i < drawn.size(); ++i) {
      drawn[i].expected = std::move(outcomes[i].values);
      if (outcomes[i].failure) {
        note_failure(*outcomes[i].failure, drawn[i]);
      } else if (!is_beyond_the_model(drawn[i])) {
        found[owners[i]] = std::move(drawn[i]);
        continue;
      }
      const bool is_refusal = !outcomes[i].failure || outcomes[i].failure->blames_model();
      if (is_refusal && drawn[i].role != SampleRole::probe) dropped_.push_back(wishes[owners[i]][round]);
    }
  }
}

void Reference::keep(std::vector<std::optional<Sample>> found) {
  for (std::optional<Sample>& sample : found) {
    if (sample) samples_.push_back(std::move(*sample));
  }
}

void Reference::take_given() {
  const auto wish_for = [&](const GivenInputs& given) {
    const InputShapes fixed = sampler_.fixed_shapes(given);
    Wish wish;
    if (const std::optional<InputShapes> empty = with_empty_caches(sampler_.caches(), fixed))
      wish = on_each(candidate_shapes(sampler_.model(), *empty), 0, {}, given);
    append(wish, on_each(candidate_shapes(sampler_.model(), fixed), 0, {}, given));
    return wish;
  };
  std::vector<Wish> wishes(sampler_.given().size());
  std::ranges::transform(sampler_.given(), wishes.begin(), wish_for);
  std::vector<std::optional<Sample>> found = fulfil(wishes);
  std::vector<size_t> accepted;
  std::vector<size_t> refused;
  for (size_t i = 0; i < found.size(); ++i) (found[i] ? accepted : refused).push_back(found[i] ? i : i + 1);
  keep(std::move(found));
  if (samples_.empty()) throw_first_failure();
  for (size_t i = 0; i < samples_.size(); ++i) samples_[i].origin = i;
  if (!refused.empty())
    notes_.push_back(fmt::format("of the {} given samples, the model refuses number {}, which {} left out{}",
                                 wishes.size(), fmt::join(refused, ", "), refused.size() == 1 ? "was" : "were",
                                 first_failure_ ? fmt::format(": {}", first_failure_->what()) : ""));
  std::optional<Sample> batch = stacked(sampler_.model().graph(), samples_.front(), samples_.back());

  wishes.assign(samples_.size(), {});
  for (size_t i = 0; i < samples_.size(); ++i) {
    const std::optional<GivenInputs> step = next_step(sampler_, sampler_.given()[accepted[i]], samples_[i]);
    if (step) wishes[i] = wish_for(*step);
    for (Recipe& recipe : wishes[i]) recipe.kind = "the next token";
  }
  found = fulfil(wishes);
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i]) found[i]->origin = i;
  }
  keep(std::move(found));
  keep_if_it_runs(std::move(batch));
}

size_t Reference::silent_outputs(const Sample& sample) const {
  size_t count = 0;
  for (const Value* output : sampler_.model().graph().outputs()) {
    const auto data = sample.expected.find(output->name());
    const bool should_vary =
        data != sample.expected.end() && is_float(output->dtype()) && dependence_.on_inputs[output->id()];
    count += should_vary && !is_informative(*output, std::array{&data->second}) ? 1 : 0;
  }
  return count;
}

// Replaces the first sample where another range of floats makes more outputs informative.
void Reference::widen_first_if_silent() {
  size_t fewest = sampler_.guesses_floats() ? silent_outputs(samples_.front()) : 0;
  Recipe recipe = *samples_.front().recipe;
  for (const SampleRange& range : kOtherRanges) {
    if (fewest == 0) return;
    recipe.how.floats = range;
    std::optional<Sample> sample = std::move(fulfil({{recipe}}).front());
    const size_t silent = sample ? silent_outputs(*sample) : fewest;
    if (silent >= fewest) continue;
    fewest = silent;
    samples_.front() = std::move(*sample);
    notes_ = {fmt::format("floats were drawn from [{}, {}), since [-1, 1) gave constant, saturated or NaN outputs",
                          range.low, range.high)};
  }
}

void Reference::guess() {
  const std::vector<SampleShapes> sizes = candidate_shapes(sampler_.model(), sampler_.fixed_shapes({}));
  const size_t switches = sampler_.switch_count();
  Wish first = on_each(sizes, 0, {});
  if (sampler_.guesses_integers()) {
    for (const Draw::Integers integers : {Draw::Integers::ones, Draw::Integers::zeros})
      append(first, on_each(sizes, 0, {.integers = integers}));
  }
  if (switches > 0) append(first, on_each(sizes, 0, {.index = 1}));
  keep(fulfil({first}));
  if (samples_.empty()) throw_first_failure();
  widen_first_if_silent();

  Draw how = samples_.front().recipe->how;
  const size_t found = std::ranges::find(sizes, samples_.front().recipe->shapes, &SampleShapes::shapes) - sizes.begin();
  const size_t draws = 2 + (switches > 1 ? 2 * std::min<size_t>(std::bit_width(switches - 1), 3) : 0);
  missed_a_switch_ = how.index != 0;
  std::vector<Wish> wishes;
  while (++how.index < draws) wishes.push_back(on_each(sizes, found + 1, how));
  const size_t plain = wishes.size();
  basis_.emplace(PlanBasis{sampler_, sizes[found], how, settings_.effort, settings_.overrides_defaults});
  wishes = plan_further_samples(*basis_, std::move(wishes));
  std::vector<std::optional<Sample>> further = fulfil(wishes);
  for (size_t i = 0; i < plain; ++i) missed_a_switch_ = missed_a_switch_ || (switches > 0 && !further[i]);
  keep(std::move(further));
  basis_->how.index = wishes.empty() ? draws : wishes.back().back().how.index + 1;
}

void Reference::redraw() {
  ++salt_;
  std::vector<Wish> wishes;
  for (const Sample& sample : samples_) {
    Wish& wish = wishes.emplace_back();
    if (!sample.recipe) continue;
    wish.push_back(*sample.recipe);
    wish.back().how.salt = salt_;
  }
  std::vector<std::optional<Sample>> fresh = fulfil(wishes);
  for (size_t i = 0; i < fresh.size(); ++i) {
    if (fresh[i]) samples_[i] = std::move(*fresh[i]);
  }
  if (basis_) basis_->how.salt = salt_;
}

void Reference::give_up(const std::set<const Sample*>& samples) {
  std::vector<Sample> kept;
  for (Sample& sample : samples_) {
    if (!samples.contains(&sample)) kept.push_back(std::move(sample));
  }
  samples_ = std::move(kept);
}

std::optional<std::string> Reference::dropped_sample_taken_by(const Side& other) const {
  for (const Recipe& recipe : dropped_) {
    Sample sample = sampler_.draw(recipe);
    RunResult outcome = std::move(other.run({&sample}).front());
    sample.expected = std::move(outcome.values);
    if (!outcome.failure && !is_beyond_the_model(sample)) return sample.description;
  }
  return std::nullopt;
}

std::vector<Sample> Reference::aimed_at(const std::map<std::string, const Value*>& inputs) {
  std::vector<Sample> aimed;
  if (!basis_) return aimed;
  for (std::optional<Sample>& sample : fulfil(plan_for_changed_rows(*basis_, inputs))) {
    if (sample) aimed.push_back(std::move(*sample));
  }
  return aimed;
}

}  // namespace onnxsmith
