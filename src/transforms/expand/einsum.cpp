// An Einsum as Transposes, sums and matrix products, taking in one operand at a time.

#include "ops/einsum.h"

#include <algorithm>

#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// A tensor with a label for each axis.
struct Labelled {
  Expr tensor;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  std::int64_t axis(char label) const { return static_cast<std::int64_t>(labels.find(label)); }

  Exprs dims(std::string_view wanted) const {
    Exprs found;
    for (const char label : wanted) found.push_back(dim_of(tensor, axis(label)));
    return found;
  }

  Expr ordered_as(std::string_view wanted) const {
    Ints order;
    for (const char label : wanted) order.push_back(axis(label));
    return transpose(tensor, order);
  }
};

// Takes the diagonal of each repeated label, and sums over those that `needed` lacks.
Labelled with_needed_labels(Labelled x, std::string_view needed) {
  for (std::int64_t axis = std::ssize(x.labels); axis-- > 0;) {
    const char label = x.labels[axis];
    const std::int64_t rank = std::ssize(x.labels);
    if (x.axis(label) != axis) {
      const Expr places = count_up(dim_of(x.tensor, axis));
      x.tensor = where(equal(along(places, axis, rank), along(places, x.axis(label), rank)), x.tensor, 0);
    } else if (needed.find(label) != std::string_view::npos) {
      continue;
    }
    x.tensor = reduce(Op::ReduceSum, x.tensor, {axis}, false);
    x.labels.erase(axis, 1);
  }
  return x;
}

Exprs joined_lists(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A label of size 1 broadcasts, also where it is summed over.
Expr widened_to(const Labelled& x, const Labelled& other, std::string_view summed) {
  if (summed.empty()) return x.tensor;
  Exprs shape(x.labels.size(), 1);
  for (const char label : summed) shape[x.axis(label)] = dim_of(other.tensor, other.axis(label));
  return call(Op::Expand, {x.tensor, sizes(shape)});
}

Labelled contracted(Labelled a, Labelled b, std::string_view needed) {
  std::string batch;
  std::string rows;
  std::string summed;
  std::string columns;
  for (const char label : a.labels)
    (!b.has(label) ? rows : needed.find(label) != std::string_view::npos ? batch : summed) += label;
  std::ranges::copy_if(b.labels, std::back_inserter(columns), [&](char label) { return !a.has(label); });
  a.tensor = widened_to(a, b, summed);
  b.tensor = widened_to(b, a, summed);
  const auto matrices = [&](const Labelled& x, const std::string& first, const std::string& second) {
    return reshape_exactly(x.ordered_as(batch + first + second),
                           joined_lists(x.dims(batch), {product_of(x.dims(first)), product_of(x.dims(second))}));
  };
  const Expr result =
      call(summed.empty() ? Op::Mul : Op::MatMul, {matrices(a, rows, summed), matrices(b, summed, columns)});
  const Exprs shape = joined_lists(dims_of(result, 0, std::ssize(batch)), joined_lists(a.dims(rows), b.dims(columns)));
  return {reshape_exactly(result, shape), batch + rows + columns};
}

Exprs expand_einsum(const Node& node) {
  const std::optional<Equation> equation = axis_labels_of(node);
  if (!equation || !is_arithmetic(node.input(0).dtype())) return {};
  std::vector<Labelled> operands;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    operands.push_back({node.input(slot), equation->operands[slot]});
  const std::string& wanted = equation->result;
  const auto needed_after = [&](size_t slot) {
    std::string needed = wanted;
    for (size_t later = slot + 1; later < operands.size(); ++later) needed += operands[later].labels;
    return needed;
  };
  Labelled result = with_needed_labels(operands.front(), needed_after(0));
  for (size_t slot = 1; slot < operands.size(); ++slot)
    result =
        contracted(result, with_needed_labels(operands[slot], needed_after(slot) + result.labels), needed_after(slot));
  return std::ranges::is_permutation(result.labels, wanted) ? Exprs{result.ordered_as(wanted)} : Exprs();
}

}  // namespace

Expansions einsum_expansions() { return {{"Einsum", expand_einsum, Fidelity::rounding}}; }

}  // namespace onnxsmith
