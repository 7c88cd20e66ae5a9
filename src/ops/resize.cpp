#include "ops/resize.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/operands.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

bool is_before_roi(const Node& node) { return node.op == Op::Upsample || node.schema->since_version < 11; }

double ratio(const Dim& out, const Dim& in) {
  if (out.constant() && in.constant() > 0)
    return static_cast<double>(*out.constant()) / static_cast<double>(*in.constant());
  if (const auto factor = exact_div(out, in).constant()) return static_cast<double>(*factor);
  return NAN;
}

// Runtimes work in float32 and the standard in real numbers, and the two can part at a tie.
template <class Real>
std::int64_t source_index(const Resizing& resizing, Real index, Real length, Real scale) {
  const Real half = 0.5;
  const Real x = resizing.coordinates == "asymmetric"             ? index / scale
                 : resizing.coordinates == "tf_half_pixel_for_nn" ? (index + half) / scale
                 : resizing.coordinates == "align_corners"
                     ? (length == 1 ? 0 : index * (length - 1) / (length * scale - 1))
                     : (index + half) / scale - half;
  const Real rounded = resizing.rounding == "floor"               ? std::floor(x)
                       : resizing.rounding == "ceil"              ? std::ceil(x)
                       : resizing.rounding == "round_prefer_ceil" ? std::floor(x + half)
                                                                  : std::ceil(x - half);
  return static_cast<std::int64_t>(std::clamp<Real>(rounded, 0, length - 1));
}

constexpr std::int64_t kLongestAxis = 1 << 20;

// Nothing unless both sizes are known, and small enough to go through one by one.
std::optional<float> runtime_scale(const Resizing& resizing, size_t axis, const Dim& length, const Dim& resized) {
  const bool is_known = length.constant() > 0 && resized.constant() > 0 && std::isfinite(resizing.scales[axis]);
  if (!is_known || *resized.constant() > kLongestAxis) return std::nullopt;
  return static_cast<float>(resizing.scales[axis]);
}

}  // namespace

bool Resizing::all_scales(bool (*test)(double)) const {
  return !scales.empty() &&
         std::ranges::all_of(scales, [&](double scale) { return std::isfinite(scale) && test(scale); });
}

std::optional<Ints> resized_axes(const Node& node) {
  const std::optional<std::int64_t> rank = node.input(0).rank();
  const Ints* listed = node.integers("axes");
  return normal_axes(listed != nullptr ? *listed : all_axes(rank.value_or(0)), rank);
}

size_t scales_slot(const Node& node) { return is_before_roi(node) ? 1 : 2; }

std::vector<double> given_scales(const Node& node) {
  if (const Attribute* listed = node.attribute("scales")) return {listed->floats.begin(), listed->floats.end()};
  const Value* input = node.optional_input(scales_slot(node));
  if (input == nullptr || input->constant() == nullptr || !is_float(input->dtype())) return {};
  return input->constant()->doubles();
}

Resizing resizing_of(const Node& node) {
  const bool is_old = is_before_roi(node);
  const Value* sizes = node.optional_input(3);
  Resizing resizing{node.text("mode", "nearest"),
                    node.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
                    node.text("nearest_mode", is_old ? "floor" : "round_prefer_floor"),
                    sizes != nullptr && !(sizes->shape() != nullptr && product(*sizes->shape()) == 0)};
  const std::optional<Ints> axes = resized_axes(node);
  if (!axes) return resizing;

  std::vector<double> given = resizing.by_sizes ? std::vector<double>() : given_scales(node);
  const Shape targets = dims_in(sizes).value_or(Shape());
  for (size_t i = 0; resizing.by_sizes && targets.size() == axes->size() && i < targets.size(); ++i)
    given.push_back(ratio(targets[i], (*node.input(0).shape())[(*axes)[i]]));

  const std::string_view policy = node.text("keep_aspect_ratio_policy", "stretch");
  if (resizing.by_sizes && policy != "stretch" && !given.empty()) {
    const bool is_known = std::ranges::all_of(given, [](double scale) { return std::isfinite(scale); });
    std::ranges::fill(given, !is_known                ? NAN
                             : policy == "not_larger" ? std::ranges::min(given)
                                                      : std::ranges::max(given));
  }
  resizing.scales.assign(*node.input(0).rank(), 1);
  for (size_t i = 0; i < axes->size(); ++i) resizing.scales[(*axes)[i]] = given.size() == axes->size() ? given[i] : NAN;
  return resizing;
}

bool replicates(const Resizing& resizing, size_t axis, const Dim& length) {
  constexpr std::int64_t kLongestTable = 1 << 16;
  const double scale = resizing.scales[axis];
  if (!resizing.is_nearest() || !(scale >= 1 && scale <= kLongestTable) || scale != std::trunc(scale)) return false;
  const bool is_periodic = resizing.coordinates.ends_with("half_pixel") ||
                           resizing.coordinates == "half_pixel_symmetric" || resizing.coordinates == "asymmetric" ||
                           resizing.coordinates == "tf_half_pixel_for_nn";
  if (!is_periodic && resizing.coordinates != "align_corners") return false;

  // Where the pattern repeats, three elements show it: one at each border, and one between.
  const std::int64_t repeats = std::llround(scale);
  const std::int64_t count = is_periodic || repeats == 1 ? 3 : length.constant().value_or(0);
  if (count <= 0 || count > kLongestTable * 3 / repeats) return false;
  for (std::int64_t index = 0; index < count * repeats; ++index) {
    if (source_index<double>(resizing, index, count, scale) != index / repeats ||
        source_index<float>(resizing, index, count, scale) != index / repeats)
      return false;
  }
  return true;
}

bool has_form_before_11(const Node& node) {
  const Resizing resizing = resizing_of(node);
  const bool enlarges = resizing.all_scales([](double scale) { return scale >= 1; });
  const bool is_whole = resizing.all_scales([](double scale) { return scale == std::trunc(scale); });
  const bool is_same = resizing.coordinates == "asymmetric" && (!resizing.by_sizes || is_whole) &&
                       (resizing.mode == "linear" || (resizing.is_nearest() && resizing.rounding == "floor"));
  return enlarges && (is_same || std::ranges::all_of(all_axes(std::ssize(resizing.scales)), [&](std::int64_t axis) {
                        return replicates(resizing, axis, (*node.input(0).shape())[axis]);
                      }));
}

bool is_plain_scale(double scale) {
  constexpr double kFinest = 64;
  // Of float32's 24 binary digits, the size leaves 4 for the odd part of the scale.
  constexpr std::uint64_t kLargestOddPart = 15;
  if (!(scale > 0 && scale < 1e6) || scale * kFinest != std::round(scale * kFinest)) return false;
  const auto steps = static_cast<std::uint64_t>(scale * kFinest);
  return steps >> std::countr_zero(steps) <= kLargestOddPart;
}

bool has_equal_half_pixel_form(const Resizing& resizing, size_t axis, const Dim& length, const Dim& resized) {
  constexpr float kHair = 1e-5F;
  if (length.constant() > kLongestAxis || resized.constant() > kLongestAxis) return resizing.scales[axis] == 1;
  // Every tie then comes out exact, and nothing else comes near one.
  if (is_plain_scale(resizing.scales[axis])) return true;
  const std::optional<float> rounded = runtime_scale(resizing, axis, length, resized);
  if (!rounded) return false;
  for (std::int64_t index = 0; index < *resized.constant(); ++index) {
    const float x = (static_cast<float>(index) + 0.5F) / *rounded;
    const float miss = resizing.rounding == "floor" ? std::ceil(x) - x : x - 0.5F - std::floor(x - 0.5F);
    if (miss > 0 && miss < kHair) return false;
  }
  return true;
}

std::optional<Ints> picked_elements(const Resizing& resizing, size_t axis, const Dim& length, const Dim& resized) {
  const std::optional<float> scale = runtime_scale(resizing, axis, length, resized);
  if (!scale) return std::nullopt;
  Ints picks(*resized.constant());
  for (std::int64_t index = 0; index < std::ssize(picks); ++index)
    picks[index] = source_index<float>(resizing, index, *length.constant(), *scale);
  return picks;
}

}  // namespace onnxsmith
