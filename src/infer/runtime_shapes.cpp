#include "infer/runtime_shapes.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "ops/operands.h"

namespace onnxsmith {
namespace {

using MaybeShape = std::optional<Shape>;

// Unknown unless the input is there, with that axis. A negative axis counts from the back.
Dim input_dim(const Node& node, size_t slot, std::int64_t axis) {
  const Value* input = node.optional_input(slot);
  const std::optional<std::int64_t> place = input != nullptr ? normal_axis(axis, input->rank()) : std::nullopt;
  return place ? (*input->shape())[*place] : Dim();
}

MaybeShape with_last_dim(MaybeShape shape, const Dim& last) {
  if (!shape || shape->empty()) return std::nullopt;
  shape->back() = last;
  return shape;
}

MaybeShape like_first_input(const Node& node, size_t output, Facts& /*facts*/) {
  return output == 0 ? node.input(0).type.shape : std::nullopt;
}

MaybeShape skip_normalization_shape(const Node& node, size_t output, Facts& /*facts*/) {
  return output == 0 || output == 3 ? node.input(0).type.shape : std::nullopt;
}

MaybeShape split_gelu_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  return with_last_dim(node.input(0).type.shape, floor_div(input_dim(node, 0, -1), 2));
}

MaybeShape embedding_shape(const Node& node, size_t output, Facts& /*facts*/) {
  if (output == 1) return Shape{input_dim(node, 0, 0)};
  return Shape{input_dim(node, 0, 0), input_dim(node, 0, 1), input_dim(node, 2, 1)};
}

MaybeShape packed_attention_shape(const Node& node, size_t output, Facts& /*facts*/) {
  const Ints* sizes = node.integers("qkv_hidden_sizes");
  const Dim width = sizes != nullptr && sizes->size() == 3 ? sizes->back() : floor_div(input_dim(node, 1, 1), 3);
  if (output == 0) return Shape{input_dim(node, 0, 0), input_dim(node, 0, 1), width};
  const Value* past = node.optional_input(node.op_type == "QAttention" ? 8 : 4);
  const Dim cached = past == nullptr ? 0 : past->rank() == 5 ? (*past->shape())[3] : Dim();
  const Dim length = node.integer("past_present_share_buffer", 0) != 0 ? Dim() : cached + input_dim(node, 0, 1);
  const Dim heads = node.integer("num_heads", 0);
  return Shape{2, input_dim(node, 0, 0), heads, length, floor_div(width, heads)};
}

MaybeShape multi_head_shape(const Node& node, size_t output, Facts& /*facts*/) {
  const Dim heads = node.integer("num_heads", 0);
  const std::optional<std::int64_t> rank = node.optional_input(2) != nullptr ? node.input(2).rank() : std::nullopt;
  const auto width_of = [&](size_t slot) {
    return rank == 3 ? input_dim(node, slot, 2) : rank == 4 ? heads * input_dim(node, slot, 3) : Dim();
  };
  if (output == 0) return Shape{input_dim(node, 0, 0), input_dim(node, 0, 1), width_of(2)};
  if (output == 3) return Shape(4);
  const Dim cached = node.optional_input(6) != nullptr ? input_dim(node, 6, 2) : 0;
  const Dim length = rank == 3 && node.optional_input(8) == nullptr ? cached + input_dim(node, 1, 1) : Dim();
  return Shape{input_dim(node, 0, 0), heads, length, floor_div(width_of(output), heads)};
}

// The length of the cache depends on the data of another input.
MaybeShape group_query_shape(const Node& node, size_t output, Facts& /*facts*/) {
  const Dim heads = node.integer("num_heads", 0);
  const Dim shared_heads = node.integer("kv_num_heads", 0);
  const bool is_packed = node.optional_input(1) == nullptr;
  const Dim head_size = floor_div(input_dim(node, 0, 2), is_packed ? heads + shared_heads * 2 : heads);
  if (output == 0) return Shape{input_dim(node, 0, 0), input_dim(node, 0, 1), heads * head_size};
  if (output == 3) return Shape(4);
  const bool is_quantized = node.attribute("kv_cache_bit_width") != nullptr;
  return Shape{input_dim(node, 0, 0), shared_heads, Dim(), is_quantized ? Dim() : head_size};
}

MaybeShape fused_product_shape(const Node& node, size_t /*output*/, Facts& facts) {
  if (!has_clear_operand_order(node)) return std::nullopt;
  std::array operands{node.input(0).type.shape, node.input(1).type.shape};
  for (const size_t slot : {0, 1}) {
    if (!operands[slot]) return std::nullopt;
    const Shape given = *operands[slot];
    const Ints order = fused_operand_order(node, slot, std::ssize(given));
    std::ranges::transform(order, operands[slot]->begin(), [&](std::int64_t axis) { return given[axis]; });
  }
  return product_shape(*operands[0], *operands[1], facts);
}

MaybeShape fused_gemm_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  return Shape{input_dim(node, 0, node.integer("transA", 0) != 0 ? 1 : 0),
               input_dim(node, node.op_type == "QGemm" ? 3 : 1, node.integer("transB", 0) != 0 ? 0 : 1)};
}

MaybeShape fused_conv_shape(const Node& node, size_t output, Facts& facts) {
  return shape_rule_for(Op::Conv)(node, output, facts);
}

MaybeShape low_bit_product_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  return with_last_dim(node.input(0).type.shape, node.integer("N", 0));
}

MaybeShape low_bit_gather_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const std::optional<std::int64_t> axis = normal_axis(node.integer("gather_axis", 0), node.input(0).rank());
  const Shape* indices = node.input(1).shape();
  if (!axis || indices == nullptr) return std::nullopt;
  Shape shape = *node.input(0).shape();
  if (node.input(0).dtype() == DType::uint8) shape.back() = shape.back() * floor_div(8, node.integer("bits", 4));
  if (node.input(0).dtype() == DType::undefined) shape.back() = Dim();
  shape.insert(shape.erase(shape.begin() + *axis), indices->begin(), indices->end());
  return shape;
}

// Of the operands that each come with a scale and a zero point.
MaybeShape quantized_broadcast_shape(const Node& node, size_t /*output*/, Facts& facts) {
  Shape shape;
  for (const std::int64_t slot : node.op_type == "QLinearWhere" ? Ints{0, 1, 4} : Ints{0, 3}) {
    if (node.input(slot).shape() == nullptr) return std::nullopt;
    shape = broadcast_shapes(shape, *node.input(slot).shape(), facts);
  }
  return shape;
}

MaybeShape quantized_concat_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  MaybeShape shape = node.input(2).type.shape;
  const std::optional<std::int64_t> axis = normal_axis(node.integer("axis", 0), node.input(2).rank());
  if (!axis) return std::nullopt;
  // The runtime lets an empty operand have any other dims.
  for (size_t slot = 5; slot < node.inputs().size(); slot += 3) {
    for (std::int64_t each = 0; each < std::ssize(*shape); ++each) {
      const Dim other = input_dim(node, slot, each);
      (*shape)[each] = each == *axis ? (*shape)[each] + other : other == (*shape)[each] ? other : Dim();
    }
  }
  return shape;
}

MaybeShape quantized_pool_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  MaybeShape shape = node.input(0).type.shape;
  if (!shape || shape->size() < 3) return std::nullopt;
  const auto first = shape->begin() + (node.integer("channels_last", 0) != 0 ? 1 : 2);
  std::fill_n(first, shape->size() - 2, node.op_type == "QLinearGlobalAveragePool" ? Dim(1) : Dim());
  return shape;
}

// The operators of ai.onnx.ml take a vector as one row.
Dim row_count(const Node& node) {
  return node.input(0).rank() == 2 ? input_dim(node, 0, 0) : node.input(0).rank() == 1 ? 1 : Dim();
}

MaybeShape classifier_shape(const Node& node, size_t output, Facts& /*facts*/) {
  return output == 0 ? Shape{row_count(node)} : Shape{row_count(node), Dim()};
}

MaybeShape regressor_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  return Shape{row_count(node), node.integer("targets", node.integer("n_targets", 1))};
}

MaybeShape feature_vector_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const Ints* widths = node.integers("inputdimensions");
  Dim total = widths != nullptr ? 0 : Dim();
  for (size_t i = 0; widths != nullptr && i < widths->size(); ++i) total = total + (*widths)[i];
  return Shape{row_count(node), total};
}

MaybeShape one_row_shape(const Node& /*node*/, size_t /*output*/, Facts& /*facts*/) { return Shape{1, Dim()}; }

}  // namespace

ShapeRule shape_rule_by_name(const Node& node) {
  static const std::map<std::string, ShapeRule> rules = [] {
    std::map<std::string, ShapeRule> all;
    const auto add = [&](const std::string& domain, std::string_view names, ShapeRule rule) {
      for (const std::string_view name : split(names, ' ')) all.emplace(domain + std::string(name), rule);
    };
    add("",
        "Affine ImageScaler LayerNormalization MeanVarianceNormalization ParametricSoftplus Scale ScaledTanh "
        "SimplifiedLayerNormalization ThresholdedRelu",
        like_first_input);
    const std::string runtime = "com.microsoft.";
    add(runtime,
        "BiasAdd BiasGelu BiasSoftmax DequantizeLinear FastGelu Gelu GroupNorm QLinearLeakyRelu QLinearSigmoid "
        "QLinearSoftmax QuantizeLinear QuickGelu RotaryEmbedding SkipGroupNorm Trilu",
        like_first_input);
    add(runtime, "SkipLayerNormalization SkipSimplifiedLayerNormalization", skip_normalization_shape);
    add(runtime, "BiasSplitGelu", split_gelu_shape);
    add(runtime, "EmbedLayerNormalization QEmbedLayerNormalization", embedding_shape);
    add(runtime, "Attention QAttention", packed_attention_shape);
    add(runtime, "MultiHeadAttention", multi_head_shape);
    add(runtime, "GroupQueryAttention", group_query_shape);
    add(runtime,
        "DynamicQuantizeMatMul FusedMatMul FusedMatMulActivation GemmFastGelu MatMulInteger16 MatMulIntegerToFloat "
        "TransposeMatMul",
        fused_product_shape);
    add(runtime, "FusedGemm QGemm", fused_gemm_shape);
    add(runtime, "FusedConv", fused_conv_shape);
    add(runtime, "MatMulNBits", low_bit_product_shape);
    add(runtime, "GatherBlockQuantized", low_bit_gather_shape);
    add(runtime, "QLinearAdd QLinearMul QLinearWhere", quantized_broadcast_shape);
    add(runtime, "QLinearConcat", quantized_concat_shape);
    add(runtime, "QLinearAveragePool QLinearGlobalAveragePool", quantized_pool_shape);
    const std::string classical = "ai.onnx.ml.";
    add(classical, "Binarizer CategoryMapper Imputer LabelEncoder Normalizer Scaler", like_first_input);
    add(classical, "LinearClassifier SVMClassifier TreeEnsembleClassifier", classifier_shape);
    add(classical, "LinearRegressor SVMRegressor TreeEnsembleRegressor", regressor_shape);
    add(classical, "FeatureVectorizer", feature_vector_shape);
    add(classical, "CastMap DictVectorizer", one_row_shape);
    return all;
  }();
  const bool is_candidate = is_runtime_operator(node) || (node.schema != nullptr && !node.domain.empty());
  const auto found = is_candidate ? rules.find(node.qualified_type()) : rules.end();
  return found != rules.end() ? found->second : nullptr;
}

DType runtime_output_dtype(const Node& node, size_t output) {
  const std::string& type = node.op_type;
  if (type == "QuantizeLinear") return DType::uint8;
  if (type == "QGemm") return node.optional_input(7) == nullptr ? DType::float32 : DType::undefined;
  if (type == "MatMulInteger16" && node.input(0).dtype() == DType::int16) return DType::int32;
  if (type.ends_with("LayerNormalization") && output > 0) return dtype_from_code(node.integer("stash_type", 1));
  const bool has_float_cache = type == "GroupQueryAttention" && node.attribute("kv_cache_bit_width") == nullptr;
  return has_float_cache || type == "MultiHeadAttention" ? node.input(0).dtype() : DType::undefined;
}

// Every flag has an effect at rank 4.
bool is_fused_operand_turned(const Node& node, size_t slot) {
  return !std::ranges::is_sorted(fused_operand_order(node, slot, 4));
}

bool has_clear_operand_order(const Node& node) {
  return (node.input(0).rank() > 1 && node.input(1).rank() > 1) ||
         !(is_fused_operand_turned(node, 0) || is_fused_operand_turned(node, 1));
}

Ints fused_operand_order(const Node& node, size_t slot, std::int64_t rank) {
  Ints order = all_axes(rank);
  if (rank > 2 && node.integer(slot == 0 ? "transBatchA" : "transBatchB", 0) != 0)
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (rank > 1 && node.integer(slot == 0 ? "transA" : "transB", 0) != 0) std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

}  // namespace onnxsmith
