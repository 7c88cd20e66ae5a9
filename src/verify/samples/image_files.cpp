#include "verify/samples/image_files.h"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/fail.h"
#include "base/text.h"
#include "tensor/strides.h"
#include "verify/samples/input_scales.h"

namespace onnxsmith {
namespace {

constexpr std::string_view kJpegStart = "\xff\xd8\xff";
constexpr std::string_view kPngStart = "\x89PNG";

// Red, green and blue bytes, row by row.
struct Picture {
  Picture(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {
    constexpr std::int64_t kMostPixels = 1 << 27;
    if (rows <= 0 || columns <= 0 || rows * columns > kMostPixels)
      throw std::invalid_argument(
          fmt::format("it has {} by {} pixels, and the limit is {}", columns, rows, with_commas(kMostPixels)));
    pixels.resize(rows * columns * 3);
  }

  std::int64_t height;
  std::int64_t width;
  std::vector<unsigned char> pixels;
};

Picture decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  const auto check = [&](int status) {
    if (status != 0) throw std::invalid_argument(tjGetErrorStr2(decoder.get()));
  };
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &subsampling, &colours));
  Picture picture(height, width);
  const bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  std::vector<unsigned char> inks(has_inks ? picture.pixels.size() / 3 * 4 : 0);
  check(tjDecompress2(decoder.get(), data, bytes.size(), (has_inks ? inks : picture.pixels).data(), width, 0, height,
                      has_inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_LIMITSCANS));
  // The file holds how much light each ink leaves.
  for (size_t i = 0; has_inks && i < picture.pixels.size(); ++i)
    picture.pixels[i] = inks[i / 3 * 4 + i % 3] * inks[i / 3 * 4 + 3] / 255;
  return picture;
}

Picture decode_png(std::string_view bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&image, png_image_free);
  if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) == 0)
    throw std::invalid_argument(image.message);
  image.format = PNG_FORMAT_RGB;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Picture picture(image.height, image.width);
  if (png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) == 0)
    throw std::invalid_argument(image.message);
  return picture;
}

struct Layout {
  size_t depth;
  size_t height;
  size_t width;
};

std::optional<Layout> layout_of(const Value& input) {
  const size_t rank = input.rank().value_or(0);
  if ((rank != 3 && rank != 4) || !is_arithmetic(input.dtype())) return std::nullopt;
  const Shape& shape = *input.shape();
  const Layout planar{rank - 3, rank - 2, rank - 1};
  const Layout interleaved{rank - 1, rank - 3, rank - 2};
  for (const std::int64_t depth : {3, 1, 4}) {
    for (const Layout& layout : {planar, interleaved}) {
      if (shape[layout.depth] == depth) return layout;
    }
  }
  return rank == 4 && !shape[1].constant() && !shape[3].constant() ? std::optional(planar) : std::nullopt;
}

// Free sides keep the picture's proportions. They are multiples of 32, which most networks need, and of modest length.
void settle_sides(const Picture& picture, std::int64_t& height, std::int64_t& width) {
  constexpr double kLongestSide = 640;
  constexpr double kMultiple = 32;
  const auto rows = static_cast<double>(picture.height);
  const auto columns = static_cast<double>(picture.width);
  const double scale = height >= 0  ? static_cast<double>(height) / rows
                       : width >= 0 ? static_cast<double>(width) / columns
                                    : std::min(1.0, kLongestSide / std::max(rows, columns));
  const auto side = [&](double length) {
    return static_cast<std::int64_t>(std::max(std::round(length * scale / kMultiple), 1.0) * kMultiple);
  };
  if (height < 0) height = side(rows);
  if (width < 0) width = side(columns);
}

// The mean of the pixels that one pixel of another size covers. A single channel is the brightness.
std::array<double, 4> colour_at(const Picture& picture, std::int64_t y, std::int64_t x, std::int64_t height,
                                std::int64_t width) {
  const std::int64_t top = y * picture.height / height;
  const std::int64_t left = x * picture.width / width;
  const std::int64_t bottom = std::max((y + 1) * picture.height / height, top + 1);
  const std::int64_t right = std::max((x + 1) * picture.width / width, left + 1);
  std::array<double, 4> colour{0, 0, 0, 255};
  for (size_t channel = 0; channel < 3; ++channel) {
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t column = left; column < right; ++column)
        colour[channel] += picture.pixels[(row * picture.width + column) * 3 + channel];
    }
    colour[channel] /= static_cast<double>((bottom - top) * (right - left));
  }
  return colour;
}

constexpr ImageNorm kRawPixels{{0, 0, 0}, {1 / 255.0, 1 / 255.0, 1 / 255.0}};
constexpr ImageNorm kUnitPixels{{0, 0, 0}, {1, 1, 1}};

ImageNorm norm_expected_by(const Value& input) {
  if (input.dtype() == DType::int8) return {{128 / 255.0, 128 / 255.0, 128 / 255.0}, kRawPixels.deviation};
  const std::optional<InputScale> scale = scale_of(input);
  return !is_float(input.dtype()) || (scale && !scale->is_guess && scale->features.front().back() > 200) ? kRawPixels
                                                                                                         : kUnitPixels;
}

std::optional<std::array<double, 3>> parse_colours(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  std::array<double, 3> numbers{};
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<double> number =
        parts.size() == 1 || parts.size() == 3 ? parse_real(trim(parts[i % parts.size()])) : std::nullopt;
    if (!number || !std::isfinite(*number)) return std::nullopt;
    numbers[i] = *number;
  }
  return numbers;
}

}  // namespace

std::optional<ImageNorm> parse_image_norm(std::string_view text) {
  const std::string name = lower_case(trim(text));
  if (name.empty()) return std::nullopt;
  if (name == "raw") return kRawPixels;
  if (name == "unit") return kUnitPixels;
  if (name == "signed") return ImageNorm{{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
  if (name == "imagenet") return ImageNorm{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
  if (name == "clip") return ImageNorm{{0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}};
  const std::vector<std::string_view> halves = split(name, ':');
  auto mean = halves.size() == 2 ? parse_colours(halves[0]) : std::nullopt;
  auto deviation = halves.size() == 2 ? parse_colours(halves[1]) : std::nullopt;
  if (!mean || !deviation || std::ranges::min(*deviation) <= 0) {
    fail_usage(
        "--image-norm {} is not understood\nGive unit, signed, imagenet, clip, raw, or MEAN:DEVIATION, as in "
        "0.5,0.5,0.5:0.25.",
        quote(text));
  }
  // No pixel from 0 to 1 has such a mean or deviation, so they are meant for pixels up to 255.
  if (std::ranges::max(*mean) > 1 || std::ranges::max(*deviation) > 1) {
    for (double& number : *mean) number /= 255;
    for (double& number : *deviation) number /= 255;
  }
  return ImageNorm{*mean, *deviation};
}

bool is_image_file(std::string_view bytes) { return bytes.starts_with(kJpegStart) || bytes.starts_with(kPngStart); }

bool takes_images(const Value& input) { return layout_of(input).has_value(); }

Tensor image_for(std::string_view bytes, const Value& input, Ints wanted, const std::optional<ImageNorm>& norm) {
  constexpr std::uint64_t kMostElements = 1 << 28;
  const Picture picture = bytes.starts_with(kJpegStart) ? decode_jpeg(bytes) : decode_png(bytes);
  const Layout layout = *layout_of(input);
  settle_sides(picture, wanted[layout.height], wanted[layout.width]);
  if (wanted[layout.depth] < 0) wanted[layout.depth] = 3;
  if (wanted.front() < 0) wanted.front() = 1;
  if (element_count(wanted).value_or(UINT64_MAX) > kMostElements || wanted[layout.depth] > 4)
    throw std::invalid_argument(fmt::format("it cannot be given the shape {}", format_dims(wanted)));

  const ImageNorm scaling = norm && is_float(input.dtype()) ? *norm : norm_expected_by(input);
  const Ints steps = Strides::row_major(wanted).steps;
  std::vector<double> numbers(*element_count(wanted));
  const std::int64_t one_picture = wanted[layout.depth] * wanted[layout.height] * wanted[layout.width];
  for (std::int64_t y = 0; y < wanted[layout.height] && !numbers.empty(); ++y) {
    for (std::int64_t x = 0; x < wanted[layout.width]; ++x) {
      std::array<double, 4> colour = colour_at(picture, y, x, wanted[layout.height], wanted[layout.width]);
      if (wanted[layout.depth] == 1) colour[0] = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2];
      for (std::int64_t channel = 0; channel < wanted[layout.depth]; ++channel) {
        const double number = (colour[channel] / 255 - scaling.mean[channel % 3]) / scaling.deviation[channel % 3];
        // A batch of a fixed size holds the picture in every row.
        for (size_t place = channel * steps[layout.depth] + y * steps[layout.height] + x * steps[layout.width];
             place < numbers.size(); place += one_picture)
          numbers[place] = is_float(input.dtype()) ? number : std::round(number);
      }
    }
  }
  return Tensor::from_doubles(input.dtype(), std::move(wanted), numbers);
}

}  // namespace onnxsmith
