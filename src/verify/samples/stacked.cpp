#include "verify/samples/stacked.h"

#include <algorithm>

#include "ir/interface.h"

namespace onnxsmith {

std::optional<Sample> stacked(const Graph& graph, const Sample& first, const Sample& second) {
  Sample batch{first.feeds, "given data, in a batch of two", SampleRole::probe};
  bool has_rows = false;
  for (auto& [name, data] : batch.feeds) {
    const Value* input = find_input(graph, name);
    const Tensor row = data.tensor;
    if (input == nullptr || input->rank() < 2 || input->shape()->front().constant()) continue;
    if (!is_arithmetic(row.dtype()) || row.rank() < 2 || row.shape().front() != 1) return std::nullopt;
    const auto other = std::ranges::find(second.feeds, name, &Feeds::value_type::first);
    const bool fits = other != second.feeds.end() && other->second.tensor.shape() == row.shape();
    std::string bytes;
    for (const Tensor& each : {row, fits ? other->second.tensor : row})
      each.for_each_chunk([&](std::string_view chunk) { bytes += chunk; });
    Ints shape = row.shape();
    shape.front() = 2;
    data = Tensor(row.dtype(), std::move(shape), std::move(bytes));
    has_rows = true;
  }
  return has_rows ? std::optional(std::move(batch)) : std::nullopt;
}

}  // namespace onnxsmith
