#include "verify/samples/stacked.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "ir/interface.h"
#include "tensor/movement.h"

namespace onnxsmith {
namespace {

// By the inputs' names. It is the first axis, or another that has the same dim, as in the state of a recurrent layer.
std::map<std::string, size_t> batch_axes(const Graph& graph, const Feeds& feeds) {
  std::map<std::string, size_t> axes;
  Shape batches;
  for (const auto& [name, data] : feeds) {
    const Value* input = find_input(graph, name);
    if (input == nullptr || input->rank() < 2 || input->shape()->front().constant()) continue;
    axes[name] = 0;
    batches.push_back(input->shape()->front());
  }
  for (const auto& [name, data] : feeds) {
    const Value* input = find_input(graph, name);
    if (input == nullptr || input->shape() == nullptr) continue;
    const auto found = std::ranges::find_first_of(*input->shape(), batches);
    if (found != input->shape()->end()) axes.emplace(name, found - input->shape()->begin());
  }
  return axes;
}

bool can_be_cut(const Tensor& tensor, size_t axis) {
  return is_arithmetic(tensor.dtype()) && axis < tensor.shape().size();
}

}  // namespace

std::optional<Sample> stacked(const Graph& graph, const Sample& first, const Sample& second) {
  const std::map<std::string, size_t> axes = batch_axes(graph, first.feeds);
  if (axes.empty()) return std::nullopt;
  Sample batch{first.feeds, "given data, in a batch of two", SampleRole::probe};
  for (auto& [name, data] : batch.feeds) {
    if (!axes.contains(name)) continue;
    const size_t axis = axes.at(name);
    const Tensor row = data.tensor;
    if (!can_be_cut(row, axis) || row.shape()[axis] != 1) return std::nullopt;
    const auto other = std::ranges::find(second.feeds, name, &Feeds::value_type::first);
    const bool fits = other != second.feeds.end() && other->second.tensor.shape() == row.shape();
    data = concatenated(std::array{row, fits ? other->second.tensor : row}, axis);
  }
  return batch;
}

std::vector<Sample> unstacked(const Graph& graph, const Sample& batch, std::int64_t most) {
  std::map<std::string, size_t> axes = batch_axes(graph, batch.feeds);
  std::set<std::int64_t> sizes;
  for (const auto& [name, data] : batch.feeds) {
    if (axes.contains(name) && !can_be_cut(data.tensor, axes.at(name))) axes.erase(name);
    if (axes.contains(name)) sizes.insert(data.tensor.shape()[axes.at(name)]);
  }
  if (sizes.size() != 1 || *sizes.begin() < 2) return {};
  const std::int64_t rows = *sizes.begin();
  const std::int64_t parts = std::min(rows, most);
  std::vector<Sample> samples;
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::int64_t first = part * rows / parts;
    const std::int64_t end = (part + 1) * rows / parts;
    Sample& sample = samples.emplace_back(Sample{
        batch.feeds, fmt::format("rows {} to {} of {}", first + 1, end, batch.description), batch.role, batch.is_real});
    for (auto& [name, data] : sample.feeds) {
      if (!axes.contains(name)) continue;
      Strides view = Strides::row_major(data.tensor.shape());
      view.narrow(axes.at(name), first, end - first, 1);
      data = picked(data.tensor, view);
    }
  }
  return samples;
}

}  // namespace onnxsmith
