// Rotary position embeddings that were spelled out.

#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/formula.h"
#include "rewrite/match.h"
#include "transforms/fuse/fusion_rules.h"

namespace onnxsmith {
namespace {

std::optional<std::int64_t> width_of(const Value& value) {
  return value.rank() > 0 ? value.shape()->back().constant() : std::nullopt;
}

bool is_along_last_axis(const Node& node, const Value& operand) {
  return operand.rank() && normal_axis(node.integer("axis", 0), operand.rank()) == *operand.rank() - 1;
}

// Whether the value is that half of x along the last axis.
bool is_half_of(const Value& value, const Value& x, size_t which) {
  const Node* split = value.producer_if(Op::Split);
  return split != nullptr && &split->input(0) == &x && split->outputs().size() == 2 &&
         split->outputs()[which] == &value && is_along_last_axis(*split, x) && width_of(value) &&
         width_of(x) == 2 * *width_of(value);
}

// Concat(-second half, first half)
bool is_rotation_of(const Value& value, const Value& x) {
  const Node* concat = sole_producer(value, Op::Concat);
  if (concat == nullptr || concat->inputs().size() != 2 || !is_along_last_axis(*concat, x)) return false;
  const Node* negation = sole_producer(concat->input(0), Op::Neg);
  return negation != nullptr && is_half_of(negation->input(0), x, 1) && is_half_of(concat->input(1), x, 0);
}

bool rows_repeat_their_first_half(const Tensor& table, size_t width) {
  const std::string bytes = table.bytes();
  const size_t half = byte_size_of(table.dtype(), width / 2);
  for (size_t row = 0; row < bytes.size(); row += 2 * half) {
    if (bytes.compare(row, half, bytes, row + half, half) != 0) return false;
  }
  return true;
}

// The operator takes one angle for each pair of channels.
bool has_equal_halves(const Value& value, std::int64_t width, int steps_left = 12) {
  constexpr std::uint64_t kLargestTable = 1 << 26;
  if (value.rank() == 0 || width_of(value) == 1) return true;
  if (width_of(value) != width || steps_left == 0) return false;
  if (const Tensor* table = value.constant())
    return is_float(table->dtype()) && table->count() <= kLargestTable && rows_repeat_their_first_half(*table, width);
  const Node* node = value.producer();
  if (node == nullptr) return false;
  const auto is_alike = [&](const Value* input) {
    return input == nullptr || has_equal_halves(*input, width, steps_left - 1);
  };
  if (node->op == Op::Concat)
    return node->inputs().size() == 2 && &node->input(0) == &node->input(1) && is_along_last_axis(*node, value);
  if (is_elementwise(node->op) || node->op == Op::Cast) return std::ranges::all_of(node->inputs(), is_alike);
  const bool keeps_rows =
      is_reshaping(node->op) || node->op == Op::Expand || node->op == Op::Slice ||
      (node->op == Op::Gather && node->input(0).rank() && !is_along_last_axis(*node, node->input(0)));
  return keeps_rows && width_of(node->input(0)) == width && is_alike(node->inputs().front());
}

// Whether it is the same for all heads, and has a row for each position of x.
bool fits_positions(const Value& factors, const Value& x) {
  if (factors.rank() < 2 || factors.rank() > 4) return false;
  Shape shape = *factors.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  const Shape& wanted = *x.shape();
  return (shape[0] == 1 || shape[0] == wanted[0]) && shape[1] == 1 && shape[2] == wanted[2] && shape[3] == wanted[3];
}

// [batch, length, width / 2], since ONNX Runtime does not broadcast it.
const Value& emit_cache(Rewriter& rw, const Value& factors, const Value& x) {
  const Value* cache = &emit_slice(rw, factors, {{*factors.rank() - 1, 0, *width_of(x) / 2}});
  if (factors.rank() == 4) cache = &emit_with_axes(rw, Op::Squeeze, *cache, {1});
  if (factors.rank() == 2) cache = &emit_with_axes(rw, Op::Unsqueeze, *cache, {0});
  if ((factors.rank() == 4 ? factors.shape()->front() : Dim(1)) == x.shape()->front()) return *cache;
  return *call(Op::Expand, {cache, sizes({dim_from_source(x, 0), 1, 1})}).emit(rw);
}

// ONNX Runtime's own operator looks the angles up in tables, so each position of each sample gets a row.
const Value& emit_runtime_operator(Rewriter& rw, const Value& x, const Value& cosines, const Value& sines) {
  const auto table = [&](const Value& factors) {
    return &rw.emit(Op::Flatten, {&emit_cache(rw, factors, x)}, {{"axis", 2}});
  };
  // WebGPU computes nothing in int64.
  const auto size = [&](size_t axis) { return squeeze(cast(dim_from_source(x, axis), DType::int32), {0}); };
  const auto count = [](const Expr& end) { return call(Op::Range, {0, end, 1}); };
  const Expr length = size(2);
  const Expr rows = cast(along(count(size(0)) * length, 0, 2) + count(length), DType::int64);
  return rw.emit_runtime("RotaryEmbedding", {&x, rows.emit(rw), table(cosines), table(sines)});
}

Outcome fuse_rotary_embedding(const Node& root, Rewriter& rw) {
  static const Capture x;
  static const Capture rotated;
  static const Capture cosines;
  static const Capture sines;
  static const Pattern pattern =
      formula::where(formula::Add(formula::Mul(x, cosines), formula::Mul(rotated, sines)),
                     [](const Node&, const Match& found) { return is_rotation_of(found[rotated], found[x]); });
  const auto is_product = [](const Value* input) { return sole_producer(*input, Op::Mul) != nullptr; };
  const std::optional<Match> found =
      std::ranges::all_of(root.inputs(), is_product) ? pattern.match(root) : std::nullopt;
  if (!found || (*found)[x].rank() != 4 || root.output().dtype() == DType::float64 || !is_float(root.output().dtype()))
    return Outcome::no_match;
  const Value& input = (*found)[x];
  for (const Value* factors : {found->find(cosines), found->find(sines)}) {
    if (!fits_positions(*factors, input)) return rw.decline("the angles are not one row for each position");
    if (!has_equal_halves(*factors, *width_of(input))) return rw.decline("the two halves may have different angles");
  }
  const Value& cos = (*found)[cosines];
  const Value& sin = (*found)[sines];
  const auto standard = [&]() -> const Value& {
    return rw.emit(Op::RotaryEmbedding, {&input, &emit_cache(rw, cos, input), &emit_cache(rw, sin, input)});
  };
  return fuse_into(root, rw, Op::RotaryEmbedding, 5, standard,
                   [&] { return rw.replace(root, emit_runtime_operator(rw, input, cos, sin)); });
}

}  // namespace

std::vector<Rule> rotary_embedding_rules() {
  return {{{.name = "fuse-rotary-embedding",
            .summary = "x * cos + rotate_half(x) * sin becomes RotaryEmbedding (opset 23)",
            .fidelity = Fidelity::rounding,
            .refuses_empty_operands = true},
           {Op::Add},
           fuse_rotary_embedding}};
}

}  // namespace onnxsmith
