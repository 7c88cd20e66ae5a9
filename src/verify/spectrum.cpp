#include "verify/spectrum.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace onnxsmith {
namespace {

constexpr size_t kFrame = 1024;

using Bins = std::vector<std::complex<double>>;

Bins fourier_transform(const Bins& signal) {
  const size_t half = signal.size() / 2;
  if (half == 0) return signal;
  Bins even(half);
  Bins odd(half);
  for (size_t i = 0; i < half; ++i) {
    even[i] = signal[2 * i];
    odd[i] = signal[2 * i + 1];
  }
  even = fourier_transform(even);
  odd = fourier_transform(odd);
  Bins bins(signal.size());
  for (size_t i = 0; i < half; ++i) {
    const auto turned =
        odd[i] * std::polar(1.0, -std::numbers::pi * static_cast<double>(i) / static_cast<double>(half));
    bins[i] = even[i] + turned;
    bins[i + half] = even[i] - turned;
  }
  return bins;
}

// Under a Hann window whose middle is at `middle`.
Bins spectrum_at(std::span<const double> signal, size_t middle) {
  Bins frame(kFrame);
  for (size_t i = 0; i < kFrame; ++i) {
    const size_t place = middle + i;
    if (place < kFrame / 2 || place - kFrame / 2 >= signal.size() || !std::isfinite(signal[place - kFrame / 2]))
      continue;
    frame[i] = signal[place - kFrame / 2] * std::pow(std::sin(std::numbers::pi * static_cast<double>(i) / kFrame), 2);
  }
  return fourier_transform(frame);
}

}  // namespace

bool may_be_sound(const Ints& shape) {
  const auto count = static_cast<std::int64_t>(element_count(shape).value_or(0));
  return !shape.empty() && shape.back() > 8 * static_cast<std::int64_t>(kFrame) && count <= 2 * shape.back();
}

double spectral_distance(std::span<const double> expected, std::span<const double> actual) {
  double size = 0;
  double distance = 0;
  for (size_t middle = 0; middle < expected.size() + kFrame / 2; middle += kFrame / 2) {
    const Bins wanted = spectrum_at(expected, middle);
    const Bins got = spectrum_at(actual, middle);
    for (size_t bin = 0; bin <= kFrame / 2; ++bin) {
      size += std::norm(wanted[bin]);
      distance += std::pow(std::abs(wanted[bin]) - std::abs(got[bin]), 2);
    }
  }
  return std::sqrt(size > 0 ? distance / size : distance);
}

}  // namespace onnxsmith
