#include "ops/slice.h"

#include <algorithm>

#include "ops/operands.h"

namespace onnxsmith {
namespace {

// Exporters write "to the end" as the largest int32 or int64.
constexpr std::int64_t kFar = std::numeric_limits<std::int32_t>::max();

Dim clamped_forward(const Dim& index, const Dim& size) {
  if (!size.constant() && provably_at_most(kFar, index)) return size;
  if (!size.constant() && provably_at_most(index, -kFar)) return 0;
  if (index == 0 || index == size) return index;
  if (index + size == 0) return 0;
  if (provably_at_most(0, index)) return min(index, size);
  return provably_less(index, 0) ? max(index + size, 0) : Dim();
}

void settle_backward(SlicedAxis& slice, const Dim& size) {
  const std::optional<std::int64_t> start = slice.start.constant();
  const std::optional<std::int64_t> end = slice.end.constant();
  // ONNX Runtime reads a far end as "to the beginning" here, and the standard does not.
  if (!start || !end || *end >= kFar) return;
  if (const auto count = size.constant()) {
    if (*count == 0 || *start < -*count) return;
    const std::int64_t first = std::min(*start < 0 ? *start + *count : *start, *count - 1);
    const std::int64_t stop = std::clamp<std::int64_t>(*end < 0 ? *end + *count : *end, -1, *count - 1);
    slice.first = first;
    slice.length = ceil_div(std::max<std::int64_t>(first - stop, 0), -std::max(slice.step, -*count));
  } else if ((*start == -1 || *start >= kFar) && *end <= -kFar) {
    slice.first = size - 1;
    slice.length = ceil_div(size, -std::max(slice.step, -kFar));
  }
}

void settle(SlicedAxis& slice, const Dim& size) {
  if (slice.step < 0) return settle_backward(slice, size);
  if (slice.step == 0) return;
  slice.first = clamped_forward(slice.start, size);
  const Dim stop = clamped_forward(slice.end, size);
  // A size is never negative, even where its expression does not show it.
  slice.length = ceil_div(slice.first == 0 ? stop : max(stop - slice.first, 0), slice.step);
}

}  // namespace

std::optional<std::vector<SlicedAxis>> sliced_axes(const Node& slice) {
  const std::optional<Shape> starts = listed_dims(slice, "starts", 1);
  const std::optional<Shape> ends = listed_dims(slice, "ends", 2);
  const std::optional<Ints> first_axes = starts ? std::optional(all_axes(std::ssize(*starts))) : std::nullopt;
  const std::optional<Ints> axes = normal_axes(listed_ints(slice, "axes", 3, first_axes), slice.input(0).rank());
  if (!axes) return std::nullopt;
  const std::optional<Shape> steps = listed_dims(slice, "", 4, Shape(axes->size(), 1));
  const auto item = [&](const std::optional<Shape>& list, size_t i) {
    return list && list->size() == axes->size() ? (*list)[i] : Dim();
  };

  std::vector<SlicedAxis> result;
  for (size_t i = 0; i < axes->size(); ++i) {
    SlicedAxis& sliced = result.emplace_back(
        SlicedAxis{(*axes)[i], item(starts, i), item(ends, i), item(steps, i).constant().value_or(0)});
    const Dim& size = (*slice.input(0).shape())[sliced.axis];
    settle(sliced, size);
  }
  return result;
}

}  // namespace onnxsmith
