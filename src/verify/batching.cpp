#include "verify/batching.h"

#include <algorithm>

#include "tensor/movement.h"

namespace onnxsmith {
namespace {

Tensor mirrored(const Tensor& tensor) {
  const auto count = static_cast<std::int64_t>(tensor.count());
  return count == 0 ? tensor : picked(tensor, {{count}, {-1}, count - 1}).reshaped(tensor.shape());
}

}  // namespace

Batch::Batch(const std::vector<Feeds>& samples, size_t own, const std::map<std::string, std::int64_t>& axes)
    : axes_(axes), feeds_(samples[own]) {
  if (axes_.empty()) return;
  const auto is_alike = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.tensor.shape() == b.second.tensor.shape();
  };
  std::vector<const Feeds*> members;
  for (size_t i = std::max<size_t>(own, 1) - 1; i < std::min(own + 2, samples.size()); ++i) {
    if (i == own) position_ = std::ssize(members);
    if (std::ranges::equal(samples[i], feeds_, is_alike)) members.push_back(&samples[i]);
  }

  const bool mirror_leads = own % 2 == 1;
  count_ = std::ssize(members) + 1;
  position_ += mirror_leads ? 1 : 0;
  for (size_t slot = 0; slot < feeds_.size(); ++slot) {
    auto& [name, data] = feeds_[slot];
    if (!axes_.contains(name)) continue;
    std::vector<Tensor> parts;
    parts.reserve(count_);
    for (const Feeds* member : members) parts.push_back((*member)[slot].second.tensor);
    parts.insert(mirror_leads ? parts.begin() : parts.end(), mirrored(data.tensor));
    data.tensor = concatenated(parts, axes_.at(name));
  }
}

RuntimeValue Batch::part_of(const std::string& name, RuntimeValue data) const {
  const auto axis = axes_.find(name);
  // A result of another shape is left for the comparison to report.
  if (axis == axes_.end() || axis->second >= std::ssize(data.tensor.shape()) ||
      data.tensor.shape()[axis->second] % count_ != 0)
    return data;
  Strides part = Strides::row_major(data.tensor.shape());
  const std::int64_t length = part.shape[axis->second] / count_;
  part.narrow(axis->second, position_ * length, length, 1);
  return picked(data.tensor, part);
}

}  // namespace onnxsmith
