#include "transforms/retype/narrow_doubles.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "transforms/retype/retype.h"
#include "transforms/retype/widen.h"

namespace onnxsmith {
namespace {

// A single tiny number is an epsilon, which matters. Among weights, one does not.
bool is_beyond_float32(const Tensor& tensor) {
  bool is_beyond = false;
  tensor.for_each_chunk([&](std::string_view chunk) {
    for (const double number : decode_doubles(DType::float64, chunk)) {
      const bool overflows = std::isfinite(number) && std::abs(number) > largest_finite(DType::float32);
      is_beyond = is_beyond || overflows || (tensor.count() == 1 && number != 0 && std::abs(number) < 0x1p-149);
    }
  });
  return is_beyond;
}

}  // namespace

void narrow_doubles(Context& context, bool converts_interface) {
  prepare_for_retyping(context);
  for_each_graph(context.model, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (value.stored && value.dtype() == DType::float64 && is_beyond_float32(value.stored->tensor))
        context.journal.warn(
            fmt::format("{} holds a number beyond float32, which becomes infinite or 0", quote(value.name())));
    });
  });
  const auto note = [&](const Node& node) {
    context.journal.record(kNarrowDoubles, node.name);
    return true;
  };
  retype(context.model,
         {[](DType dtype) { return dtype == DType::float64; }, DType::float32, note, converts_interface});
  context.has_narrowed_doubles = converts_interface;
  context.inferrer.start_afresh();
}

}  // namespace onnxsmith
