#include "verify/samples/sound_files.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "verify/samples/input_scales.h"

namespace onnxsmith {
namespace {

// The last axis that is dynamic or long.
std::optional<size_t> time_axis_of(const Value& input) {
  constexpr std::int64_t kMostChannels = 2;
  if (input.rank() < 1 || input.rank() > 3 || !is_arithmetic(input.dtype())) return std::nullopt;
  if (!is_float(input.dtype()) && input.dtype() != DType::int16) return std::nullopt;
  const Shape& shape = *input.shape();
  size_t axis = shape.size();
  while (axis > 0 && shape[axis - 1].constant().value_or(INT64_MAX) <= kMostChannels) --axis;
  if (axis-- == 0) return std::nullopt;
  // Three axes with a fixed width in the middle or at the end hold features of frames.
  const bool holds_frames =
      axis == 2 && (shape[1].constant() > kMostChannels || (!shape[1].constant() && shape[2].constant()));
  return holds_frames ? std::nullopt : std::optional(axis);
}

std::vector<double> loudest_stretch(std::vector<double> wave, size_t length) {
  size_t best = 0;
  double most = 0;
  for (size_t start = 0; length > 0 && start + length <= wave.size(); start += length) {
    const auto first = wave.begin() + static_cast<std::ptrdiff_t>(start);
    const double energy = std::inner_product(first, first + static_cast<std::ptrdiff_t>(length), first, 0.0);
    if (energy <= most) continue;
    most = energy;
    best = start;
  }
  wave.erase(wave.begin(), wave.begin() + static_cast<std::ptrdiff_t>(best));
  wave.resize(length);
  return wave;
}

}  // namespace

bool is_sound_file(std::string_view bytes) { return bytes.size() >= 12 && bytes.substr(8, 4) == "WAVE"; }

bool takes_sound(const Value& input) { return time_axis_of(input).has_value(); }

Sound sound_for(const std::string& path, const Value& input, Ints wanted) {
  constexpr sf_count_t kLongestSeconds = 30;
  constexpr sf_count_t kMostNumbers = 1 << 26;
  constexpr double kFullScale = 32767;
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(sf_open(path.c_str(), SFM_READ, &info), sf_close);
  if (!file) throw std::invalid_argument(sf_strerror(nullptr));
  const sf_count_t most = std::min({info.frames, kLongestSeconds * info.samplerate, kMostNumbers / info.channels});
  std::vector<float> frames(most * info.channels);
  std::vector<double> wave(sf_readf_float(file.get(), frames.data(), most));
  if (wave.empty()) throw std::invalid_argument("it holds no sound");
  const std::optional<InputScale> scale = scale_of(input);
  const bool takes_pcm =
      !is_float(input.dtype()) || (scale && !scale->is_guess && scale->features.front().back() >= kFullScale);
  for (size_t i = 0; i < wave.size() * info.channels; ++i)
    wave[i / info.channels] += frames[i] * (takes_pcm ? kFullScale : 1) / info.channels;

  const size_t axis = *time_axis_of(input);
  if (wanted[axis] < 0) wanted[axis] = std::ssize(wave);
  std::ranges::replace(wanted, -1, 1);
  if (element_count(wanted).value_or(UINT64_MAX) > kMostNumbers)
    throw std::invalid_argument(fmt::format("it cannot be given the shape {}", format_dims(wanted)));
  wave = loudest_stretch(std::move(wave), wanted[axis]);
  const std::uint64_t run = *element_count(std::span(wanted).subspan(axis + 1));
  std::vector<double> numbers(*element_count(wanted));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double number = wave[i / run % wave.size()];
    numbers[i] = is_float(input.dtype()) ? number : std::clamp(std::round(number), -kFullScale, kFullScale);
  }
  return {Tensor::from_doubles(input.dtype(), std::move(wanted), numbers), info.samplerate};
}

}  // namespace onnxsmith
