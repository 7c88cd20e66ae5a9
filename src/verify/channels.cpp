#include "verify/channels.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "ops/traits.h"
#include "verify/output_traits.h"

namespace onnxsmith {
namespace {

// No channel counts as smaller than this share of the whole output, or of 1.
constexpr double kLeastShare = 1.0 / 64;
constexpr double kNoiseMargin = 8;

// Calls visit(element, index along the axis) for each element.
template <class Visit>
void along(const Ints& shape, size_t axis, Visit visit) {
  const std::uint64_t count = *element_count(shape);
  const std::uint64_t run = *element_count(std::span(shape).subspan(axis + 1));
  for (size_t i = 0; i < count;) {
    for (std::int64_t index = 0; index < shape[axis]; ++index) {
      for (const size_t end = i + run; i < end; ++i) visit(i, index);
    }
  }
}

// A small channel of such an output is what a cut has left of an ordinary one, and carries an ordinary one's error.
bool has_one_scale(const Value& output) {
  const Node* node = output.producer();
  while (node != nullptr && (node->op == Op::Cast || only_picks(*node) || is_reshaping(node->op)))
    node = node->input(0).producer();
  return is_squashed(output) || (node != nullptr && (node->op == Op::Relu || node->op == Op::Clip));
}

// A mask is far below zero as a rule, but a cost or a distance may be masked far above it.
double as_mask(double number) {
  constexpr double kLeastPositiveMask = 1e6;
  return number >= kLeastPositiveMask ? -number : number;
}

bool is_like(const RuntimeValue* data, const Tensor& tensor) {
  return data != nullptr && data->tensor.dtype() == tensor.dtype() && data->tensor.shape() == tensor.shape();
}

}  // namespace

Channels::Channels(const Value& output, std::vector<const RuntimeValue*> seen, bool is_half)
    : output_(output), seen_(std::move(seen)), is_half_(is_half) {}

bool Channels::has_channels(size_t axis, const Ints& shape) const {
  if (shape[axis] < 2 || (is_half_ && has_one_scale(output_))) return false;
  if (output_.rank() == std::ssize(shape) && (*output_.shape())[axis].constant()) return true;
  const bool is_unknown =
      output_.rank() != std::ssize(shape) || !is_fixed_by_inputs(std::span(*output_.shape()).subspan(axis, 1));
  return is_unknown && axis > 0 && (axis == 1 || axis + 1 == shape.size());
}

Channels::Survey Channels::survey(const Tensor& tensor, bool has_axes) const {
  constexpr double kLeastMask = -9000;
  constexpr double kMaskGap = 100;
  Survey found;
  const auto measure = [&](const auto& numbers) {
    double highest_mask = -INFINITY;
    double largest_mask = 0;
    for (const double number : numbers) {
      if (!std::isfinite(number)) continue;
      const bool is_mask = as_mask(number) <= kLeastMask;
      if (is_mask) highest_mask = std::max(highest_mask, as_mask(number));
      double& largest = is_mask ? largest_mask : found.largest;
      largest = std::max(largest, std::abs(number));
    }
    if (found.largest * kMaskGap < -highest_mask) {
      found.mask = highest_mask;
    } else {
      found.largest = std::max(found.largest, largest_mask);
    }
    found.axes.resize(has_axes ? tensor.rank() : 0);
    for (size_t axis = 0; axis < found.axes.size(); ++axis) {
      if (!has_channels(axis, tensor.shape())) continue;
      found.axes[axis].resize(tensor.shape()[axis]);
      along(tensor.shape(), axis, [&](size_t i, std::int64_t index) {
        if (!std::isfinite(numbers[i]) || as_mask(numbers[i]) <= found.mask) return;
        Extent& extent = found.axes[axis][index];
        extent = {std::max<double>(extent.largest, std::abs(numbers[i])), std::min<double>(extent.lowest, numbers[i]),
                  extent.count + 1};
      });
    }
  };
  with_numbers(measure, tensor);
  return found;
}

std::vector<double> Channels::scales_along(size_t axis, const Survey& own) {
  const std::uint64_t fewest = is_half_ ? 16 : 4;
  std::vector<Extent> extents = own.axes[axis];
  const bool needs_others = std::ranges::any_of(extents, [&](const Extent& each) { return each.count < 4 * fewest; });
  if (needs_others && !surveys_) {
    surveys_.emplace();
    for (const RuntimeValue* data : seen_) {
      if (is_float(data->tensor.dtype())) surveys_->push_back(survey(data->tensor, true));
    }
  }
  for (size_t i = 0; needs_others && i < surveys_->size(); ++i) {
    const Survey& other = (*surveys_)[i];
    // A sample of a wider range would make every channel look larger.
    if (other.axes.size() != own.axes.size() || other.axes[axis].size() != extents.size() ||
        other.largest > 4 * own.largest || other.largest == own.largest)
      continue;
    for (size_t index = 0; index < extents.size(); ++index) {
      const Extent& more = other.axes[axis][index];
      Extent& extent = extents[index];
      extent = {std::max(extent.largest, more.largest), std::min(extent.lowest, more.lowest),
                extent.count + more.count};
    }
  }
  const double unit = std::min(own.largest, 1.0);
  std::vector<double> scales;
  for (const Extent& extent : extents) {
    // In 16 bits, what looks like a probability is judged as one, however small it stays.
    const bool is_probability = is_half_ && extent.lowest >= 0 && extent.largest <= 1;
    scales.push_back(extent.count < fewest ? own.largest
                                           : std::max(extent.largest, is_probability ? unit : unit * kLeastShare));
  }
  return scales;
}

Difference Channels::compare(const RuntimeValue& expected, const RuntimeValue& actual, double tolerance,
                             const RuntimeValue* disturbed) {
  const Tensor& tensor = expected.tensor;
  if (!is_float(tensor.dtype()) || tensor.count() == 0 || !is_like(&actual, tensor)) return {};
  const Survey whole = survey(tensor, false);
  Difference worst;
  const auto judge = [&](const auto& wanted, const auto& got, const auto& noisy) {
    const auto gap = [&](const auto& other, size_t i) {
      const double size = std::abs(static_cast<double>(wanted[i]) - other[i]);
      return std::isfinite(size) && as_mask(wanted[i]) > whole.mask ? size : 0;
    };
    const auto judge_groups = [&](const Ints& shape, size_t axis, std::vector<double> scales,
                                  const auto& name_of_group) {
      along(shape, axis, [&](size_t i, std::int64_t index) {
        scales[index] = std::max(scales[index], kNoiseMargin * gap(noisy, i) / std::max(tolerance, 1e-30));
      });
      std::optional<std::pair<size_t, std::int64_t>> place;
      along(shape, axis, [&](size_t i, std::int64_t index) {
        if (gap(got, i) <= worst.error * scales[index]) return;
        worst.error = gap(got, i) / scales[index];
        place = {i, index};
      });
      if (place)
        worst.where = describe_element(tensor.shape(), place->first, wanted[place->first], got[place->first]) +
                      name_of_group(place->second);
    };
    double largest_gap = 0;
    for (size_t i = 0; i < wanted.size(); ++i) largest_gap = std::max(largest_gap, gap(got, i));
    if (whole.largest == 0 || largest_gap <= tolerance * kLeastShare * std::min(whole.largest, 1.0)) return;
    if (std::isfinite(whole.mask))
      judge_groups({1, std::ssize(wanted)}, 0, {whole.largest},
                   [](std::int64_t) { return std::string(", beside a mask"); });
    const Survey own = survey(tensor, true);
    for (size_t axis = 0; axis < own.axes.size(); ++axis) {
      if (own.axes[axis].empty()) continue;
      judge_groups(tensor.shape(), axis, scales_along(axis, own),
                   [&](std::int64_t index) { return fmt::format(", in channel {} of axis {}", index, axis); });
    }
  };
  with_numbers(judge, tensor, actual.tensor, is_like(disturbed, tensor) ? disturbed->tensor : tensor);
  return worst;
}

}  // namespace onnxsmith
