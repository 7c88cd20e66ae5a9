#include "tensor/palette.h"

#include <cstring>
#include <unordered_map>

#include "tensor/identity.h"
#include "tensor/movement.h"

namespace onnxsmith {
namespace {

using Codes = std::unordered_map<std::uint64_t, char>;

// Neighbours are mostly alike, so `visit` gets whole runs.
template <class Visit>
bool for_each_run(std::string_view bytes, size_t width, Visit visit) {
  for (size_t first = 0, next = 0; first < bytes.size(); first = next) {
    while (next < bytes.size() && std::memcmp(&bytes[first], &bytes[next], width) == 0) next += width;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[first], width);
    if (!visit(bits, (next - first) / width)) return false;
  }
  return true;
}

class Encoded final : public ByteSource {
 public:
  Encoded(Tensor tensor, Codes codes) : tensor_(std::move(tensor)), codes_(std::move(codes)) {}

  std::string_view view(std::uint64_t offset, std::uint64_t size, std::string& scratch) const override {
    const std::uint64_t width = byte_width(tensor_.dtype());
    std::string source;
    scratch.clear();
    for_each_run(tensor_.view(offset * width, size * width, source), width, [&](std::uint64_t bits, size_t count) {
      scratch.append(count, codes_.at(bits));
      return true;
    });
    return scratch;
  }

 private:
  Tensor tensor_;
  Codes codes_;
};

}  // namespace

std::optional<Palette> palette_of(const Tensor& tensor) {
  constexpr size_t kMostEntries = 256;
  constexpr std::uint64_t kStep = 1 << 14;
  const std::uint64_t width = byte_width(tensor.dtype());
  if (width < 2 || width > sizeof(std::uint64_t)) return std::nullopt;
  Codes codes;
  std::string entries;
  std::string scratch;
  const auto note = [&](std::uint64_t bits, size_t /*count*/) {
    if (codes.try_emplace(bits, static_cast<char>(codes.size())).second)
      entries.append(reinterpret_cast<const char*>(&bits), width);
    return codes.size() <= kMostEntries;
  };
  for (std::uint64_t done = 0; done < tensor.byte_size(); done += kStep) {
    if (!for_each_run(tensor.view(done, std::min(kStep, tensor.byte_size() - done), scratch), width, note))
      return std::nullopt;
  }
  const Ints count{std::ssize(codes)};
  return Palette{Tensor(tensor.dtype(), count, std::move(entries)),
                 Tensor(DType::uint8, tensor.shape(), std::make_shared<const Encoded>(tensor, std::move(codes)))};
}

Tensor without_repetition(const Tensor& tensor) {
  Strides kept = Strides::row_major(tensor.shape());
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    Strides front = kept;
    Strides back = kept;
    if (kept.shape[axis] < 2) continue;
    front.narrow(axis, 0, kept.shape[axis] - 1, 1);
    back.narrow(axis, 1, kept.shape[axis] - 1, 1);
    const Tensor a = picked(tensor, front);
    const Tensor b = picked(tensor, back);
    if (sample_hash(a) == sample_hash(b) && identical(a, b)) kept.narrow(axis, 0, 1, 1);
  }
  return kept.shape == tensor.shape() ? tensor : picked(tensor, kept);
}

}  // namespace onnxsmith
