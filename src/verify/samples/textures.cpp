#include "verify/samples/textures.h"

#include <algorithm>
#include <cmath>

namespace onnxsmith {
namespace {

constexpr std::int64_t kShortestWavy = 16;
constexpr std::int64_t kShortestAudible = 2048;

// From -1 to 1, with a period of 1.
double triangle(double phase) { return 4 * std::abs(phase - std::floor(phase) - 0.5) - 1; }

struct Profile {
  std::vector<double> level;
  std::vector<double> gain;
};

Profile profile_along(std::int64_t size, Dice& dice) {
  Profile profile{std::vector<double>(size), std::vector<double>(size, 1)};
  const auto length = static_cast<double>(size);
  const bool is_audible = size >= kShortestAudible;
  const double slow = is_audible ? 0.005 + 0.02 * dice.unit() : (0.5 + 2 * dice.unit()) / length;
  const double fast = slow * (2 + 3 * dice.unit());
  const double phase = dice.unit();
  const double edge = dice.unit() * length;
  for (std::int64_t i = 0; i < size; ++i) {
    const auto place = static_cast<double>(i);
    if (size < kShortestWavy) {
      profile.level[i] = size > 1 ? 0.3 * dice.signed_unit() : 0;
    } else {
      profile.level[i] = 0.45 * triangle(phase + slow * place) + 0.2 * triangle(fast * place);
      if (!is_audible) profile.level[i] += place < edge ? -0.2 : 0.2;
    }
    const double loudness = 0.55 + 0.45 * triangle(phase + 2.5 * place / length);
    if (is_audible) profile.gain[i] = loudness * loudness;
  }
  return profile;
}

}  // namespace

std::vector<double> white_noise(const Ints& shape, Dice& dice) {
  std::vector<double> numbers(*element_count(shape));
  for (double& number : numbers) number = dice.unit();
  return numbers;
}

std::vector<double> waves(const Ints& shape, Dice& dice) {
  std::vector<double> numbers = white_noise(shape, dice);
  const auto long_axes = std::ranges::count_if(shape, [](std::int64_t size) { return size >= kShortestWavy; });
  const bool is_audible = std::ranges::any_of(shape, [](std::int64_t size) { return size >= kShortestAudible; });
  if (numbers.empty() || (long_axes < 2 && !is_audible)) return numbers;
  std::vector<Profile> profiles;
  for (const std::int64_t size : shape) profiles.push_back(profile_along(size, dice));
  Ints place(shape.size());
  for (double& number : numbers) {
    double level = (is_audible ? 0.3 : 1.2) * (number - 0.5);
    double gain = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      level += 1.4 * profiles[axis].level[place[axis]];
      gain *= profiles[axis].gain[place[axis]];
    }
    // It is folded back into the range, since clipping would make many elements equal.
    number = std::min(0.5 + 0.5 * gain * triangle(0.75 + level / 4), 1 - 0x1p-24);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++place[axis] < shape[axis]) break;
      place[axis] = 0;
    }
  }
  return numbers;
}

}  // namespace onnxsmith
