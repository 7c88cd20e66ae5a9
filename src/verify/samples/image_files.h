#pragma once

#include <array>
#include <string_view>

#include "ir/model.h"

namespace onnxsmith {

// (pixel / 255 - mean) / deviation, for red, green and blue.
struct ImageNorm {
  std::array<double, 3> mean;
  std::array<double, 3> deviation;
};

// Nothing for an empty text. Throws a usage error.
std::optional<ImageNorm> parse_image_norm(std::string_view text);

bool is_image_file(std::string_view bytes);
// Whether the input has a layout that an image can be fitted to.
bool takes_images(const Value& input);
// A JPEG or PNG file, in the size and layout of the input. `wanted` is its shape, with -1 where any size will do.
// Without a `norm`, an input that the graph scales gets pixels as it expects them, and any other gets 0 to 1.
// Throws std::invalid_argument, with the reason.
Tensor image_for(std::string_view bytes, const Value& input, Ints wanted, const std::optional<ImageNorm>& norm);

}  // namespace onnxsmith
