#include "tensor/movement.h"

#include <cstring>

#include "tensor/recipes.h"

namespace onnxsmith {
namespace {

class PickedBytes final : public ByteSource {
 public:
  PickedBytes(Tensor tensor, Strides view) : tensor_(std::move(tensor)), view_(std::move(view)) {}

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    const auto width = static_cast<std::int64_t>(byte_width(tensor_.dtype()));
    const auto first = static_cast<std::int64_t>(offset) / width;
    const std::int64_t step = view_.steps.back();
    if (view_.shape.size() == 1 && step == 1) return tensor_.view((view_.offset + first) * width, size, scratch);

    // Runs along the last axis are read from a window of the source, which moves only when a run leaves it.
    constexpr std::int64_t kWindowBytes = 8 << 20;
    const std::int64_t reach = kWindowBytes / width;
    const auto source_count = static_cast<std::int64_t>(tensor_.count());
    const std::int64_t count = static_cast<std::int64_t>(size) / width;
    std::string window_scratch;
    std::string_view window;
    std::int64_t window_start = 0;
    scratch.resize(size);
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t start = view_.position(first + done);
      const std::int64_t run = std::min({view_.shape.back() - (first + done) % view_.shape.back(), count - done,
                                         step == 0 ? count : (reach - 1) / std::abs(step) + 1});
      const std::int64_t low = std::min(start, start + (run - 1) * step);
      const std::int64_t high = std::max(start, start + (run - 1) * step) + 1;
      if (low < window_start || high > window_start + std::ssize(window) / width) {
        const bool takes_all = source_count <= reach && count - done > run;
        window_start = takes_all ? 0 : low;
        window = tensor_.view(window_start * width, (takes_all ? source_count : high - low) * width, window_scratch);
      }
      const char* from = window.data() + (start - window_start) * width;
      for (std::int64_t i = 0, piece = step == 1 ? run : 1; i < run; i += piece) {
        std::memcpy(scratch.data() + (done + i) * width, from + i * step * width, piece * width);
      }
      done += run;
    }
    return scratch;
  }

 private:
  Tensor tensor_;
  Strides view_;
};

class ConcatenatedBytes final : public ByteSource {
 public:
  ConcatenatedBytes(std::span<const Tensor> parts, std::uint64_t rows) {
    for (const Tensor& part : parts) {
      if (part.count() == 0) continue;
      parts_.push_back(part);
      starts_.push_back(starts_.back() + part.byte_size() / rows);
    }
  }

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    std::string result;
    result.reserve(size);
    while (result.size() < size) {
      const std::uint64_t row = (offset + result.size()) / starts_.back();
      const std::uint64_t column = (offset + result.size()) % starts_.back();
      const size_t part = std::ranges::upper_bound(starts_, column) - starts_.begin() - 1;
      const std::uint64_t row_bytes = starts_[part + 1] - starts_[part];
      result += parts_[part].view(row * row_bytes + column - starts_[part],
                                  std::min(starts_[part + 1] - column, size - result.size()), scratch);
    }
    return scratch = std::move(result);
  }

 private:
  std::vector<Tensor> parts_;
  std::vector<std::uint64_t> starts_{0};  // of each part within a row, and the row's end
};

}  // namespace

Tensor picked(const Tensor& tensor, const Strides& view) {
  const std::uint64_t count = *element_count(view.shape);
  if (count == 0) return {tensor.dtype(), view.shape, std::string()};
  const Strides simple = view.coalesced();
  if (count == tensor.count() && simple.steps == Ints{1}) return tensor.reshaped(view.shape);
  if (count == tensor.count() && simple.steps == Ints{1, simple.shape.front()}) {
    const Tensor matrix = tensor.reshaped({simple.shape[1], simple.shape[0]});
    if (is_transposable_matrix(matrix)) return transposed(matrix).reshaped(view.shape);
  }
  return {tensor.dtype(), view.shape, std::make_shared<PickedBytes>(tensor, simple)};
}

Tensor concatenated(std::span<const Tensor> parts, size_t axis) {
  Ints shape = parts.front().shape();
  for (const Tensor& part : parts.subspan(1)) shape[axis] += part.shape()[axis];
  const std::uint64_t rows = *element_count(std::span(shape).first(axis));
  return {parts.front().dtype(), std::move(shape), std::make_shared<ConcatenatedBytes>(parts, rows)};
}

}  // namespace onnxsmith
