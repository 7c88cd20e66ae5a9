#include "verify/samples/states.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "verify/samples/workload.h"

namespace onnxsmith {

std::optional<Sample> with_many_steps(const Graph& graph, const Sample& sample, double budget) {
  constexpr double kMostSteps = 32;
  constexpr int kFewestSteps = 4;
  const int steps = static_cast<int>(std::min(kMostSteps, budget / work_of(graph, sample)));
  if (steps < kFewestSteps || graph.visible_output_count() < 2) return std::nullopt;
  Sample longer{sample.feeds, fmt::format("{}, after {} steps with its state fed back", sample.description, steps),
                SampleRole::wider};
  longer.steps = steps;
  // The data and the result come first. A state is a later input with a later output of its type and shape.
  Values outputs = graph.outputs().subspan(1, graph.visible_output_count() - 1);
  for (const Value* input : graph.inputs().subspan(std::min<size_t>(1, graph.inputs().size()))) {
    const auto feed = std::ranges::find(sample.feeds, input->name(), &Feeds::value_type::first);
    if (feed == sample.feeds.end() || !is_float(feed->second.tensor.dtype())) continue;
    const auto output = std::ranges::find_if(outputs, [&](const Value* each) {
      const Tensor& result = sample.expected.at(each->name()).tensor;
      return result.dtype() == feed->second.tensor.dtype() && result.shape() == feed->second.tensor.shape();
    });
    if (output == outputs.end()) continue;
    longer.states.emplace_back((*output)->name(), input->name());
    outputs = {output + 1, outputs.end()};
  }
  return longer.states.empty() ? std::nullopt : std::optional(std::move(longer));
}

bool stays_in_scale(const Sample& longer, const Sample& single) {
  const auto magnitude = [](const RuntimeValue& data) {
    double largest = 0;
    for (const double number : data.tensor.doubles()) largest = std::max(largest, std::abs(number));
    return largest;
  };
  return std::ranges::all_of(longer.states, [&](const auto& state) {
    const double first = magnitude(single.expected.at(state.first));
    const double last = magnitude(longer.expected.at(state.first));
    const double room = 2.0 * longer.steps;
    return last <= room * first && first <= room * last;
  });
}

}  // namespace onnxsmith
