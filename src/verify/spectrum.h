#pragma once

#include <span>

#include "tensor/tensor.h"

namespace onnxsmith {

// Whether a tensor of this shape may hold sound: one or two long rows.
bool may_be_sound(const Ints& shape);

// The distance between the magnitude spectrograms of two signals of one length, as a share of the first one's size. It
// is known as spectral convergence, and like the ear it overlooks a drift in phase.
double spectral_distance(std::span<const double> expected, std::span<const double> actual);

}  // namespace onnxsmith
