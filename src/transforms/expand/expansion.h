#pragma once

#include <string_view>
#include <vector>

#include "ops/operands.h"
#include "transforms/expand/expr.h"

namespace onnxsmith {

// An operator in plainer ones.
struct Expansion {
  std::string_view operators;  // with their domains, and spaces between
  // A formula for each output, or none where the node has no such form. The types of the node's inputs are known.
  Exprs (*expand)(const Node& node);
  Fidelity fidelity = Fidelity::exact;
};

using Expansions = std::vector<Expansion>;

// The families of standard operators, one a file.
Expansions arithmetic_expansions();
Expansions axis_expansions();
Expansions indexing_expansions();
Expansions einsum_expansions();
Expansions layer_expansions();
Expansions pool_expansions();
Expansions resize_expansions();
Expansions grid_sample_expansions();
// Those of the runtime's own operators. The quantized ones have standard forms too.
Expansions fused_expansions();
Expansions attention_expansions();
Expansions quantized_expansions();
Expansions retired_expansions();

// Squares and sums of 16-bit floats overflow.
inline DType wide_type_of(const Value& x) { return is_half(x.dtype()) ? DType::float32 : x.dtype(); }
// The length of a list, or nothing.
inline std::optional<std::int64_t> length_of(const Value* list) {
  return list != nullptr && list->rank() == 1 ? list->shape()->front().constant() : std::nullopt;
}
// The size of an axis that counts from either end, or nothing.
inline std::optional<std::int64_t> fixed_size(const Value& x, std::int64_t axis) {
  const std::optional<std::int64_t> place = normal_axis(axis, x.rank());
  return place ? (*x.shape())[*place].constant() : std::nullopt;
}

// What lies at an int64 index outside an axis. `reflect` mirrors on the last element, and `mirror` beyond it.
enum class Border { edge, reflect, mirror, wrap };
Expr fold_into_axis(const Expr& index, const Expr& size, Border border);

// Keys' kernel with the coefficient `a`, for a distance of up to 2.
Expr cubic_weight(const Expr& d, double a);

}  // namespace onnxsmith
