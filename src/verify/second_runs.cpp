#include "verify/second_runs.h"

#include <cmath>

#include "base/hash.h"
#include "tensor/recipes.h"
#include "verify/samples/textures.h"

namespace onnxsmith {
namespace {

constexpr double kHalfNoise = 0x1p-10;
constexpr double kSingleNoise = 0x1p-21;

Tensor disturbed(const Tensor& tensor, double size, std::string_view name) {
  // A prime, so that no column gets one factor throughout.
  constexpr std::uint64_t kFactors = 1021;
  if (!is_float(tensor.dtype()) || tensor.count() == 0) return tensor;
  Dice dice(hash_bytes(name));
  std::vector<double> factors(std::min(kFactors, tensor.count()));
  for (double& factor : factors) factor = 1 + (is_half(tensor.dtype()) ? kHalfNoise : size) * dice.signed_unit();
  return scaled(tensor, std::move(factors), 1);
}

// Short lists hold scales and sizes, and whole numbers hold masks and counts, which rounding leaves alone.
bool is_measured(const Tensor& tensor, std::uint64_t fewest) {
  constexpr std::uint64_t kLookedAt = 4096;
  if (!is_float(tensor.dtype()) || tensor.count() < fewest) return false;
  if (tensor.count() > kLookedAt) return true;
  return std::ranges::any_of(tensor.doubles(), [](double number) { return number != std::round(number); });
}

std::vector<RunResult> outcomes_of(const Side& side, const Samples& samples) try {
  return side.run(samples);
} catch (const RuntimeFailure&) {
  return std::vector<RunResult>(samples.size());
}

std::vector<RunResult> outcomes_under_noise(const Side& original, const Samples& samples, double size) {
  constexpr std::uint64_t kSmallestWeight = 9;
  std::vector<Sample> moved;
  for (const Sample* sample : samples) {
    for (auto& [name, data] : moved.emplace_back(*sample).feeds) {
      if (is_measured(data.tensor, 1)) data.tensor = disturbed(data.tensor, size, name);
    }
  }
  const Side shaken = original.edited([&](Model& model) {
    for_each_graph(model.graph(), [&](Graph& graph) {
      for (Value* weight : graph.initializers()) {
        if (weight->stored && is_measured(weight->stored->tensor, kSmallestWeight))
          weight->stored->tensor = disturbed(weight->stored->tensor, size, weight->name());
      }
    });
  });
  return outcomes_of(shaken, pointers_to(moved));
}

}  // namespace

void run_second_time(const Side& original, const Samples& samples, bool in_16_bits) {
  Samples pending = samples;
  std::erase_if(pending, [](const Sample* sample) { return sample->second_runs.has_value(); });
  if (pending.empty()) return;
  std::vector<RunResult> repeated = outcomes_of(original, pending);
  std::vector<RunResult> noisy = outcomes_under_noise(original, pending, in_16_bits ? kHalfNoise : kSingleNoise);
  for (size_t i = 0; i < pending.size(); ++i) pending[i]->second_runs = {std::move(repeated[i]), std::move(noisy[i])};
}

void run_with_half_noise(const Side& original, const Samples& samples) {
  Samples pending = samples;
  std::erase_if(pending, [](const Sample* sample) { return sample->with_half_noise.has_value(); });
  if (pending.empty()) return;
  std::vector<RunResult> noisy = outcomes_under_noise(original, pending, kHalfNoise);
  for (size_t i = 0; i < pending.size(); ++i) pending[i]->with_half_noise = std::move(noisy[i]);
}

}  // namespace onnxsmith
