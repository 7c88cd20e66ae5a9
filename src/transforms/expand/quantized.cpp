// Quantized operators, the standard's and the runtime's.

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/schema.h"
#include "tensor/recipes.h"
#include "transforms/expand/expansion.h"

namespace onnxsmith {
namespace {

// The scale or the zero point of a QuantizeLinear or DequantizeLinear, shaped to broadcast against its data. Omitted
// where that needs an unknown rank.
Expr quantization_parameter(const Node& node, const Value& parameter, DType dtype) {
  const Expr x = cast(parameter, dtype);
  if (parameter.shape() != nullptr && product(*parameter.shape()) == 1) return reshape(x, {});
  const std::optional<std::int64_t> axis = axis_of(node, 1);
  if (!axis || !parameter.rank()) return {};
  const std::int64_t block = node.integer("block_size", 0);
  if (block <= 0) return along(x, *axis, *node.input(0).rank());
  return gather(x, count_up(dim_of(node.input(0), *axis)) / block, *axis);
}

Exprs expand_dequantize(const Node& node) {
  const DType dtype = node.output().dtype();
  if (!is_integer(node.input(0).dtype()) || !is_float(dtype)) return {};
  const Expr scale = quantization_parameter(node, node.input(1), DType::float32);
  const Value* zero = node.optional_input(2);
  const Expr shift = zero != nullptr ? quantization_parameter(node, *zero, DType::float32) : Expr(0);
  if (scale.is_omitted() || shift.is_omitted()) return {};
  return {cast((cast(node.input(0), DType::float32) - shift) * scale, dtype)};
}

Expr saturated(const Expr& x, DType dtype) {
  const double count = std::ldexp(1, significant_bits(dtype));
  return cast(clamped(x, is_unsigned(dtype) ? 0 : -count, count - 1), dtype);
}

Exprs expand_quantize(const Node& node) {
  const DType dtype = node.output().dtype();
  if (!is_integer(dtype) || node.integer("precision", 0) > 1) return {};
  const Expr scale = quantization_parameter(node, node.input(1), DType::float32);
  const Value* zero = node.optional_input(2);
  const Expr shift = zero != nullptr ? quantization_parameter(node, *zero, DType::float32) : Expr(0);
  if (scale.is_omitted() || shift.is_omitted()) return {};
  return {saturated(call(Op::Round, {cast(node.input(0), DType::float32) / scale}) + shift, dtype)};
}

Exprs expand_runtime_quantization(const Node& node) {
  const Op op = node.op_type == "QuantizeLinear" ? Op::QuantizeLinear : Op::DequantizeLinear;
  const Value& codes = op == Op::QuantizeLinear ? node.output() : node.input(0);
  const bool is_per_tensor = node.input(1).shape() != nullptr && product(*node.input(1).shape()) == 1;
  const Schema* schema = find_schema(op, node.graph().opset());
  const bool has_standard_form = schema != nullptr && schema->input(2)->accepts(codes.dtype()) &&
                                 schema->input(1)->accepts(node.input(1).dtype()) &&
                                 (is_per_tensor || schema->attribute("axis") != nullptr);
  if (!has_standard_form) return op == Op::QuantizeLinear ? expand_quantize(node) : expand_dequantize(node);
  return {call(op, input_exprs(node), is_per_tensor ? Attributes() : node.attributes)};
}

// An int32 operand of a product. A list of zero points is for the rows of the first, and the columns of the second.
Expr without_zero_point(const Value& x, const Value* zero, bool is_first) {
  const Expr wide = cast(x, DType::int32);
  if (zero == nullptr) return wide;
  const Expr shift = cast(zero, DType::int32);
  return wide - (is_first && zero->rank() == 1 && x.rank() > 1 ? unsqueeze(shift, {1}) : shift);
}

Exprs expand_integer_product(const Node& node) {
  const Expr result = call(Op::MatMul, {without_zero_point(node.input(0), node.optional_input(2), true),
                                        without_zero_point(node.input(1), node.optional_input(3), false)});
  return node.output().dtype() == DType::int32 ? Exprs{result} : Exprs();
}

// Of a QLinearMatMul with one scale for its first operand and one for its result.
Exprs expand_requantized_product(const Node& node) {
  const auto is_single = [&](size_t slot) {
    return node.input(slot).shape() != nullptr && product(*node.input(slot).shape()) == 1;
  };
  if (!is_single(1) || !is_single(6) || !is_integer(node.input(0).dtype()) || !is_integer(node.input(7).dtype()))
    return {};
  const auto wide = [&](size_t slot) {
    return cast(is_single(slot) ? reshape(node.input(slot), {}) : node.input(slot), DType::float32);
  };
  const Expr sums = call(Op::MatMulInteger, {node.input(0), node.input(3), node.input(2), node.input(5)});
  return {saturated(call(Op::Round, {cast(sums, DType::float32) * (wide(1) * wide(4) / wide(6))}) + wide(7),
                    node.input(7).dtype())};
}

Exprs expand_scaled_integer_product(const Node& node) {
  const bool is_dynamic = node.op_type == "DynamicQuantizeMatMul";
  // Both are the data, its scale and its zero point.
  const Exprs a = is_dynamic ? call_with_outputs(Op::DynamicQuantizeLinear, {node.input(0)}, {}, 3)
                             : Exprs{node.input(0), node.input(2), node.optional_input(4)};
  const Exprs b{node.input(1), node.input(is_dynamic ? 2 : 3), node.optional_input(is_dynamic ? 3 : 5)};
  if (!is_dynamic && (node.input(2).shape() == nullptr || product(*node.input(2).shape()) != 1)) return {};
  const Expr sums = cast(call(Op::MatMulInteger, {a[0], b[0], a[2], b[2]}), DType::float32);
  const Expr result = sums * (cast(a[1], DType::float32) * cast(b[1], DType::float32));
  return {plus_any(cast(result, node.output().dtype()), node.optional_input(is_dynamic ? 4 : 6))};
}

// The codes that bytes hold, lowest first, as float32 along the last axis.
Expr unpacked(const Expr& bytes, std::int64_t rank, std::int64_t bits) {
  const Expr numbers = cast(bytes, DType::float32);
  if (bits == 8) return numbers;
  std::vector<double> shifts(8 / bits);
  for (size_t i = 0; i < shifts.size(); ++i) shifts[i] = std::ldexp(1, -static_cast<int>(i * bits));
  const Expr shifted = call(Op::Floor, {unsqueeze(numbers, {rank}) *
                                        stored(Tensor::from_doubles(DType::float32, {std::ssize(shifts)}, shifts))});
  const std::int64_t levels = std::int64_t{1} << bits;
  Exprs shape(rank, 0);
  shape.back() = dim_of(bytes, rank - 1) * std::ssize(shifts);
  return reshape(shifted - call(Op::Floor, {shifted / levels}) * levels, shape);
}

bool is_code_width(std::int64_t bits) { return bits == 2 || bits == 4 || bits == 8; }

// The weight as [N, K].
Expr low_bit_weight(const Node& node, std::int64_t columns, std::int64_t depth, std::int64_t block, std::int64_t bits) {
  const DType dtype = node.input(0).dtype();
  const std::int64_t blocks = (depth + block - 1) / block;
  const Value* zeros = node.optional_input(3);
  const Tensor* bytes = node.input(1).constant();
  // In this form the weight stays in 4 bits, and is what TensorRT takes for weight-only quantization.
  if (bits == 4 && zeros == nullptr && bytes != nullptr && depth % block == 0 &&
      opset_has(node.graph().opset(), Op::DequantizeLinear, DType::int4)) {
    return call(Op::DequantizeLinear,
                {stored(centred_nibbles(*bytes, {columns, depth})), reshape(node.input(2), {columns, blocks})},
                {{"axis", 1}, {"block_size", block}});
  }
  Expr shift = std::int64_t{1} << (bits - 1);
  if (zeros != nullptr) {
    const Expr rows = reshape(zeros, {columns, -1});
    shift = unsqueeze(
        is_float(zeros->dtype()) ? cast(rows, DType::float32) : slice(unpacked(rows, 2, bits), 1, 0, blocks), {2});
  }
  const Expr codes = unpacked(reshape(node.input(1), {columns, blocks, -1}), 3, bits);
  const Expr weight = (codes - shift) * reshape(cast(node.input(2), DType::float32), {columns, blocks, 1});
  return cast(slice(reshape(weight, {columns, -1}), 1, 0, depth), dtype);
}

Exprs expand_low_bit_product(const Node& node) {
  const std::int64_t columns = node.integer("N", 0);
  const std::int64_t depth = node.integer("K", 0);
  const std::int64_t block = node.integer("block_size", 0);
  const std::int64_t bits = node.integer("bits", 4);
  const std::optional<Ints> shape = static_shape(node.input(1));
  if (std::min({columns, depth, block}) < 1 || std::max({columns, depth, block}) > 1 << 28 || !is_code_width(bits) ||
      !shape || node.optional_input(4) != nullptr || node.integer("weight_prepacked", 0) != 0 ||
      std::cmp_not_equal(*element_count(*shape) * 8, columns * ((depth + block - 1) / block * block) * bits))
    return {};
  const Expr weight = transpose(low_bit_weight(node, columns, depth, block, bits), {1, 0});
  return {plus_any(call(Op::MatMul, {node.input(0), weight}), node.optional_input(5))};
}

// The rows of a table that is quantized along its last axis. An index out of range gives zeros.
Exprs expand_low_bit_gather(const Node& node) {
  const Value& table = node.input(0);
  const bool is_packed = table.dtype() == DType::uint8;
  const std::int64_t bits = node.integer("bits", 4);
  const std::int64_t block = node.integer("block_size", 128);
  const std::optional<Ints> shape = static_shape(table);
  if (!shape || shape->size() != 2 || !node.input(1).rank() || block < 1 || !is_code_width(bits) ||
      normal_axis(node.integer("gather_axis", 0), 2) != 0 || normal_axis(node.integer("quantize_axis", 1), 2) != 1)
    return {};
  const std::int64_t last = *node.input(1).rank();
  const Expr index = from_front(node.input(1), shape->front());
  const Expr rows = clamped(index, 0, shape->front() - 1);
  // No Gather takes the narrower types, so those are widened first.
  const auto codes_in = [&](const Value& x) {
    return is_packed ? unpacked(gather(x, rows), last + 1, bits)
                     : cast(gather(cast(x, DType::int8), rows), DType::float32);
  };
  if (!is_packed && table.dtype() != DType::int4 && table.dtype() != DType::uint4) return {};
  const Expr blocks = count_up(shape->back() * (is_packed ? 8 / bits : 1)) / block;
  const Expr shift = node.optional_input(3) != nullptr ? gather(codes_in(node.input(3)), blocks, last)
                                                       : Expr(is_packed ? 1 << (bits - 1) : 0);
  const Expr result =
      (codes_in(table) - shift) * gather(cast(gather(node.input(2), rows), DType::float32), blocks, last);
  return {cast(where(unsqueeze(equal(rows, index), {last}), result, 0), node.input(2).dtype())};
}

}  // namespace

Expansions quantized_expansions() {
  return {
      {"DequantizeLinear", expand_dequantize},
      {"QuantizeLinear", expand_quantize, Fidelity::rounding},
      {"com.microsoft.DequantizeLinear com.microsoft.QuantizeLinear", expand_runtime_quantization, Fidelity::rounding},
      {"MatMulInteger com.microsoft.MatMulInteger16", expand_integer_product},
      {"com.microsoft.DynamicQuantizeMatMul com.microsoft.MatMulIntegerToFloat", expand_scaled_integer_product,
       Fidelity::rounding},
      {"QLinearMatMul", expand_requantized_product, Fidelity::rounding},
      {"com.microsoft.MatMulNBits", expand_low_bit_product, Fidelity::rounding},
      {"com.microsoft.GatherBlockQuantized", expand_low_bit_gather, Fidelity::rounding},
  };
}

}  // namespace onnxsmith
