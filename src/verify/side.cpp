#include "verify/side.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/interface.h"
#include "ir/model_copy.h"
#include "tensor/recipes.h"
#include "transforms/retype/retype.h"
#include "verify/batching.h"
#include "verify/comparison.h"
#include "verify/piecewise_run.h"

namespace onnxsmith {
namespace {

// With --convert-io, and for inner values, the two sides differ in their float types.
RuntimeValue in_float_type(RuntimeValue data, DType dtype) {
  const DType own = data.tensor.dtype();
  if (own != dtype && is_float(own) && is_float(dtype) && own != DType::float64)
    data.tensor = converted(data.tensor, dtype);
  for (RuntimeValue& item : data.items) item = in_float_type(std::move(item), dtype);
  return data;
}

std::map<std::string_view, const Value*> inputs_by_name(const Graph& graph) {
  std::map<std::string_view, const Value*> inputs;
  for (const Value* input : graph.inputs()) inputs[input->name()] = input;
  return inputs;
}

}  // namespace

std::vector<std::string> output_names(const Graph& graph) {
  std::vector<std::string> names(graph.visible_output_count());
  for (size_t slot = 0; slot < names.size(); ++slot) names[slot] = graph.outputs()[slot]->name();
  return names;
}

RuntimeValue widened(const RuntimeValue& data) { return in_float_type(data, DType::float32); }

Side::Side(Runner& runner, std::shared_ptr<const Runnable> runnable, const Graph& original, const Candidate& candidate)
    : runner_(&runner),
      runnable_(std::move(runnable)),
      original_(&original),
      renamed_(candidate.renamed),
      batch_axes_(candidate.batch_axes) {
  const std::vector<std::string> names = output_names(graph());
  const std::set<std::string_view> own(names.begin(), names.end());
  for (const Value* output : original.outputs().first(original.visible_output_count())) {
    if (own.contains(renamed_(output->name()))) outputs_.push_back(output->name());
    if (candidate.has_narrowed_doubles && element_type(output->type) == DType::float64)
      narrowed_outputs_.insert(output->name());
  }
}

bool Side::computes(const std::string& name) const {
  if (!computed_) {
    std::set<std::string_view> names;
    for_each_value(graph(), [&](const Value& value) {
      if (value.producer() != nullptr || value.is_output()) names.insert(value.name());
    });
    computed_ = std::make_shared<const std::set<std::string_view>>(std::move(names));
  }
  return computed_->contains(renamed_(name));
}

// A model that was cut is fed what the original holds at the cut.
Feeds Side::shared_feeds(const Sample& sample) const {
  const auto own = inputs_by_name(graph());
  const auto originals = inputs_by_name(*original_);
  Feeds feeds = sample.feeds;
  for (const auto& feed : sample.expected) {
    if (!originals.contains(feed.first)) feeds.emplace_back(feed);
  }
  std::erase_if(feeds, [&](const auto& feed) { return !own.contains(renamed_(feed.first)); });
  return feeds;
}

Feeds Side::fitted(Feeds feeds) const {
  const auto own = inputs_by_name(graph());
  for (auto& [name, data] : feeds) {
    name = renamed_(name);
    const Value& input = *own.at(name);
    data = in_type_of(input.dtype(), in_float_type(std::move(data), element_type(input.type)));
  }
  return feeds;
}

// A step that fails leaves the state as it is, and so fails again as the last one.
Sample Side::before_last_step(const Sample& sample) const {
  Sample now{sample.feeds, "", sample.role};
  for (int step = 1; step < sample.steps; ++step) {
    const RunResult outcome = std::move(run({&now}).front());
    if (outcome.failure) break;
    for (const auto& [output, input] : sample.states) {
      if (const auto state = outcome.values.find(output); state != outcome.values.end())
        std::ranges::find(now.feeds, input, &Feeds::value_type::first)->second = state->second;
    }
  }
  return now;
}

std::vector<RunInput> Side::inputs_for(const Samples& samples) const {
  std::vector<RunInput> inputs;
  inputs.reserve(samples.size());
  for (const Sample* sample : samples)
    inputs.push_back({fitted(shared_feeds(*sample)), sample->role != SampleRole::core});
  return inputs;
}

std::vector<RunResult> Side::run(const Samples& samples, const std::vector<std::string>& names) const {
  std::vector<std::string> own_names(names.size());
  std::ranges::transform(names, own_names.begin(), std::cref(renamed_));
  std::vector<Feeds> feeds(samples.size());
  std::ranges::transform(samples, feeds.begin(), [&](const Sample* sample) {
    return sample->steps > 1 ? shared_feeds(before_last_step(*sample)) : shared_feeds(*sample);
  });
  std::vector<Batch> batches;
  std::vector<RunInput> inputs;
  for (size_t i = 0; i < samples.size(); ++i) {
    batches.emplace_back(feeds, i, batch_axes_);
    inputs.push_back({fitted(batches.back().feeds()), samples[i]->role != SampleRole::core});
  }
  std::vector<RunResult> outcomes = runner_->run(*runnable_, inputs, own_names, optimization_);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].failure) continue;
    const NamedValues own = std::exchange(outcomes[i].values, {});
    for (const std::string& name : names) {
      const RuntimeValue data = widened(batches[i].part_of(name, own.at(renamed_(name))));
      outcomes[i].values[name] = narrowed_outputs_.contains(name) ? in_float_type(data, DType::float64) : data;
    }
  }
  return outcomes;
}

std::vector<RunResult> Side::run_own(const Samples& samples, const std::vector<std::string>& own_names,
                                     bool only_needed) const {
  const std::vector<RunInput> inputs = inputs_for(samples);
  std::vector<RunResult> outcomes =
      only_needed ? PiecewiseRun(*runner_, runnable_->model(), inputs, optimization_).take(own_names)
                  : runner_->run(*runnable_, inputs, own_names, optimization_);
  for (RunResult& outcome : outcomes) {
    for (auto& [name, data] : outcome.values) data = widened(data);
  }
  return outcomes;
}

Side Side::run_by(Runner& runner) const {
  Side side = *this;
  side.runner_ = &runner;
  return side;
}

Side Side::optimized(Optimization optimization) const {
  Side side = *this;
  side.optimization_ = optimization;
  return side;
}

Side Side::edited(const std::function<void(Model&)>& edit, Loading loading) const {
  std::unique_ptr<Model> copy = clone(runnable_->model());
  edit(*copy);
  Side side = *this;
  side.runnable_ = std::make_shared<const Runnable>(std::move(copy), loading);
  side.computed_.reset();
  return side;
}

std::string Side::fed_name(std::string_view prefix, size_t position) {
  return fmt::format("onnxsmith.{}.{}", prefix, position);
}

Side Side::fed_at(std::span<const Use> operands, std::string_view prefix) const {
  Side side = edited([&](Model& model) {
    for (size_t i = 0; i < operands.size(); ++i) {
      Node& node = model.edit(*operands[i].node);
      Value& input = model.graph().add_input(fed_name(prefix, i));
      input.type = Type::tensor(node.input(operands[i].slot).dtype());
      node.set_input(operands[i].slot, &input);
    }
  });
  // What is fed belongs to one sample.
  side.batch_axes_.clear();
  return side;
}

}  // namespace onnxsmith
