#include "ops/strided_view.h"

#include "ops/operands.h"
#include "ops/slice.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

bool narrow_by_slice(const Node& node, Strides& view) {
  const auto slices = sliced_axes(node);
  if (!slices) return false;
  for (const SlicedAxis& slice : *slices) {
    if (!slice.first.constant() || !slice.length.constant()) return false;
    view.narrow(slice.axis, *slice.first.constant(), *slice.length.constant(), slice.step);
  }
  return true;
}

bool narrow_by_split(const Node& node, size_t output, Strides& view) {
  // Each piece goes through all the sizes, so a wider Split is left to the runtime.
  constexpr size_t kMostPieces = 1024;
  if (node.outputs().size() > kMostPieces) return false;
  const std::optional<Shape> sizes = split_sizes(node);
  const std::optional<Ints> lengths = sizes ? to_ints(*sizes) : std::nullopt;
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  if (!lengths || !axis) return false;
  std::int64_t first = 0;
  for (size_t i = 0; i <= output; first += (*lengths)[i++]) {
    if ((*lengths)[i] < 0 || (*lengths)[i] > view.shape[*axis] - first) return false;
  }
  view.narrow(*axis, first - (*lengths)[output], (*lengths)[output], 1);
  return true;
}

bool narrow_by_gather(const Node& node, Strides& view) {
  const std::optional<Ints> indices = ints_in(node.optional_input(1));
  const std::optional<std::int64_t> axis = axis_of(node, 0);
  const auto index =
      indices && indices->size() == 1 && axis ? normal_axis(indices->front(), view.shape[*axis]) : std::nullopt;
  if (index) view.narrow(*axis, *index, 1, 1);
  return index.has_value();
}

}  // namespace

std::optional<Strides> strided_view(const Node& node, size_t output) {
  const Value* result = node.optional_output(output);
  if (node.optional_input(0) == nullptr || result == nullptr) return std::nullopt;
  const std::optional<Ints> from = static_shape(node.input(0));
  const std::optional<Ints> to = from ? static_shape(*result) : std::nullopt;
  if (!to) return std::nullopt;

  std::optional<Strides> view = Strides::row_major(*from);
  if (node.op == Op::Transpose) {
    const std::optional<Ints> perm = permutation_of(node);
    view = perm ? std::optional(view->permuted(*perm)) : std::nullopt;
  } else if (node.op == Op::Expand) {
    view = view->broadcast_to(*to);
  } else if (!(is_reshaping(node.op) || node.op == Op::Identity ||
               (node.op == Op::Slice && narrow_by_slice(node, *view)) ||
               (node.op == Op::Split && narrow_by_split(node, output, *view)) ||
               (node.op == Op::Gather && narrow_by_gather(node, *view)))) {
    return std::nullopt;
  }
  return view && element_count(view->shape) == element_count(*to) ? view : std::nullopt;
}

}  // namespace onnxsmith
