// Shapes of elementwise operators, reductions and matrix products.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "infer/shape_rules.h"
#include "ir/limits.h"
#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

std::optional<Shape> same_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  return node.input(0).type.shape;
}

std::optional<Shape> broadcast_shape(const Node& node, size_t /*output*/, Facts& facts) {
  if (node.op == Op::PRelu) return node.input(0).type.shape;
  Shape shape;
  for (const Value* input : node.inputs()) {
    if (input->shape() == nullptr) return std::nullopt;
    shape = broadcast_shapes(shape, *input->shape(), facts);
  }
  return shape;
}

std::optional<Shape> reduce_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const Shape* input = node.input(0).shape();
  const bool keeps_dims = node.integer("keepdims", 1) != 0;
  const bool is_arg = node.op == Op::ArgMax || node.op == Op::ArgMin;
  const std::optional<Ints> axes =
      is_arg ? normal_axes(Ints{node.integer("axis", 0)}, node.input(0).rank()) : reduced_axes(node);
  if (!axes) return input != nullptr && keeps_dims ? std::optional(Shape(input->size())) : std::nullopt;
  return reduced_shape(*input, *axes, keeps_dims);
}

std::optional<Shape> matmul_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const Shape* a = node.input(0).shape();
  const Shape* b = node.input(1).shape();
  return a != nullptr && b != nullptr ? product_shape(*a, *b, facts) : std::nullopt;
}

std::optional<Shape> gemm_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const auto size = [&](size_t slot, std::string_view flag, bool is_second) {
    return node.input(slot).rank() == 2 ? (*node.input(slot).shape())[is_second != (node.integer(flag, 0) != 0) ? 1 : 0]
                                        : Dim();
  };
  if (!multiplies_matrices(node)) {
    std::optional<Shape> shape = node.input(0).type.shape;
    if (!shape || shape->empty()) return std::nullopt;
    if (shape->size() > 1 && node.integer("transA", 0) != 0) std::swap(shape->back(), shape->end()[-2]);
    shape->back() = size(1, "transB", true);
    return shape;
  }
  facts.require_equal(size(0, "transA", true), size(1, "transB", false));
  return Shape{size(0, "transA", false), size(1, "transB", true)};
}

// A label of size 1 broadcasts, which libonnx overlooks.
std::optional<Shape> einsum_shape(const Node& node, size_t /*output*/, Facts& facts) {
  const std::optional<Equation> equation = axis_labels_of(node);
  if (!equation) {
    const std::string result = equation_of(node).result;
    return result.find('.') == std::string::npos && result.size() <= kMaxRank ? std::optional(Shape(result.size()))
                                                                              : std::nullopt;
  }
  std::map<char, Dim> sizes;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    for (size_t axis = 0; axis < equation->operands[slot].size(); ++axis) {
      Dim& size = sizes.try_emplace(equation->operands[slot][axis], 1).first->second;
      size = broadcast_shapes({size}, {(*node.input(slot).shape())[axis]}, facts).front();
    }
  }
  Shape shape;
  for (const char label : equation->result) {
    if (!sizes.contains(label)) facts.contradict("its equation must give each label of the result to an operand");
    shape.push_back(sizes[label]);
  }
  return shape;
}

std::optional<Shape> top_k_shape(const Node& node, size_t /*output*/, Facts& /*facts*/) {
  const std::optional<std::int64_t> axis = axis_of(node, -1);
  if (!axis) return std::nullopt;
  const std::optional<Shape> k = listed_dims(node, "k", 1);
  Shape shape = *node.input(0).shape();
  shape[*axis] = k && k->size() == 1 ? k->front() : Dim();
  return shape;
}

// Operands of three axes hold their heads side by side.
std::optional<Shape> attention_shape(const Node& node, size_t output, Facts& facts) {
  const auto with_heads = [&](size_t slot) {
    const Value& operand = node.input(slot);
    if (operand.rank() != 3) return operand.rank() == 4 ? *operand.shape() : Shape(4);
    const Shape& shape = *operand.shape();
    const char* name = slot == 0 ? "q_num_heads" : "kv_num_heads";
    const std::int64_t heads = node.integer(name, 0);
    if (heads < 1 || heads > INT32_MAX) {
      if (facts.problem.empty()) facts.contradict(fmt::format("{} must be from 1 to {}", name, INT32_MAX));
      return Shape(4);
    }
    return Shape{shape[0], heads, shape[1], floor_div(shape[2], heads)};
  };
  const Shape query = with_heads(0);
  if (output == 0) {
    if (node.input(0).rank() == 3) return Shape{query[0], query[2], query[1] * with_heads(2)[3]};
    return node.input(0).rank() == 4 ? std::optional(Shape{query[0], query[1], query[2], with_heads(2)[3]})
                                     : std::nullopt;
  }
  Shape present = with_heads(output == 2 ? 2 : 1);
  if (const Value* past = node.optional_input(output == 2 ? 5 : 4))
    present[2] = past->rank() == 4 ? (*past->shape())[2] + present[2] : Dim();
  return output == 3 ? Shape{query[0], query[1], query[2], present[2]} : present;
}

}  // namespace

Shape broadcast_shapes(const Shape& a, const Shape& b, Facts& facts) {
  const bool a_is_longer = a.size() >= b.size();
  Shape shape = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& dim = shape[shape.size() - shorter.size() + i];
    const Dim& other = shorter[i];
    if (other == 1 || other == dim) continue;
    facts.expect_equal(dim, other);
    dim = provably_less(1, dim) && provably_less(1, other) ? facts.require_equal(dim, other) : broadcast(dim, other);
  }
  return shape;
}

std::optional<Shape> product_shape(const Shape& a, const Shape& b, Facts& facts) {
  if (a.empty() || b.empty()) return std::nullopt;
  const auto batch_of = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - std::min<std::ptrdiff_t>(std::ssize(shape), 2));
  };
  facts.require_equal(a.back(), b[b.size() > 1 ? b.size() - 2 : 0]);
  Shape shape = broadcast_shapes(batch_of(a), batch_of(b), facts);
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

std::vector<ShapeRuleEntry> arithmetic_shape_rules() {
  return {
      {unary_ops(), same_shape},
      {{Op::Softmax, Op::LogSoftmax, Op::Hardmax, Op::CumSum, Op::Trilu, Op::ScatterND, Op::ScatterElements,
        Op::CastLike, Op::InstanceNormalization, Op::GroupNormalization, Op::LpNormalization, Op::LRN,
        Op::MeanVarianceNormalization, Op::RMSNormalization, Op::RotaryEmbedding},
       same_shape},
      {broadcasting_ops(), broadcast_shape},
      {reduction_ops(), reduce_shape},
      {{Op::ArgMax, Op::ArgMin}, reduce_shape},
      {{Op::MatMul, Op::MatMulInteger}, matmul_shape},
      {{Op::Gemm}, gemm_shape},
      {{Op::Einsum}, einsum_shape},
      {{Op::Attention}, attention_shape},
      {{Op::TopK}, top_k_shape},
  };
}

}  // namespace onnxsmith
