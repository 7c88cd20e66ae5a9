#include "verify/coverage.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "verify/comparison.h"

namespace onnxsmith {
namespace {

const Tensor* data_of(const Sample& sample, const std::string& name) {
  const auto found = std::ranges::find(sample.feeds, name, &Feeds::value_type::first);
  return found != sample.feeds.end() ? &found->second.tensor : nullptr;
}

InputCoverage coverage_of(const std::string& name, const Samples& samples) {
  InputCoverage coverage{name};
  std::optional<std::uint64_t> fewest;
  std::optional<std::uint64_t> most;
  for (const Sample* sample : samples) {
    const Tensor* data = data_of(*sample, name);
    if (data == nullptr) continue;
    if (!fewest || data->count() < *fewest)
      std::tie(fewest, coverage.smallest_shape) = std::pair(data->count(), data->shape());
    if (!most || data->count() > *most)
      std::tie(most, coverage.largest_shape) = std::pair(data->count(), data->shape());
    if (!is_arithmetic(data->dtype())) continue;
    const auto widen = [&](const auto& numbers) {
      double low = coverage.low.value_or(INFINITY);
      double high = coverage.high.value_or(-INFINITY);
      for (const double number : numbers) {
        low = std::min(low, number);
        high = std::max(high, number);
      }
      if (low <= high) std::tie(coverage.low, coverage.high) = std::pair(low, high);
    };
    with_numbers(widen, *data);
  }
  return coverage;
}

std::optional<std::string> rows_missed(const Sampler& sampler, const Sampler::Input& input, const Samples& samples) {
  std::set<std::int64_t> read;
  for (const Sampler::Input& each : sampler.inputs()) {
    if (!is_integer(each.dtype) || each.role.tables.empty() || each.role.tables.front() != input.role.tables.front())
      continue;
    for (const Sample* sample : samples) {
      for (const std::int64_t id : data_of(*sample, each.value->name())->ints())
        read.insert(id < 0 ? id + *input.role.table_size : id);
    }
  }
  if (std::ssize(read) >= *input.role.table_size) return std::nullopt;
  return fmt::format("{} of the {} rows of {}", with_commas(*input.role.table_size - read.size()),
                     with_commas(*input.role.table_size), quote(input.role.tables.front()->name()));
}

std::string to_text(const InputCoverage& input) {
  const auto number = [](double value) {
    return std::abs(value) >= 100 && std::abs(value) < 1e9 ? fmt::format("{:.0f}", value)
                                                           : fmt::format("{:.2g}", value);
  };
  std::string text = printable(input.input) + " " + format_dims(input.smallest_shape);
  if (input.largest_shape != input.smallest_shape) text += " to " + format_dims(input.largest_shape);
  return input.low ? fmt::format("{} from {} to {}", text, number(*input.low), number(*input.high)) : text;
}

// The first few, and how many more there are.
std::string shortened(const std::vector<std::string>& parts) {
  constexpr size_t kMostShown = 2;
  const std::string text = join(std::span(parts).first(std::min(parts.size(), kMostShown)), ", ");
  return parts.size() > kMostShown ? fmt::format("{} and {} more", text, parts.size() - kMostShown) : text;
}

}  // namespace

void describe_coverage(const Sampler& sampler, const Samples& samples, Coverage& coverage) {
  coverage.real_samples = std::ranges::count(samples, true, &Sample::is_real);
  coverage.random_samples = samples.size() - coverage.real_samples;
  std::vector<std::string> inputs;
  std::set<std::uint32_t> tables;
  for (const Sampler::Input& input : sampler.inputs()) {
    inputs.push_back(to_text(coverage.inputs.emplace_back(coverage_of(input.value->name(), samples))));
    if (input.role.tables.empty() || !tables.insert(input.role.tables.front()->id()).second) continue;
    if (const std::optional<std::string> rows = rows_missed(sampler, input, samples))
      coverage.never_run.push_back(*rows);
  }
  coverage.summary = counted(samples.size(), coverage.real_samples > 0 ? "real sample" : "random sample");
  if (!inputs.empty()) coverage.summary += " with " + shortened(inputs);
  if (!coverage.never_run.empty()) coverage.summary += "; never run: " + shortened(coverage.never_run);
}

}  // namespace onnxsmith
