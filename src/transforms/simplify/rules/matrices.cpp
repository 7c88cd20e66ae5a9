// MatMul and Gemm.

#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "tensor/movement.h"
#include "tensor/recipes.h"
#include "transforms/simplify/rules/rules.h"

namespace onnxsmith {
namespace {

// Runtimes have no Gemm for integers, and fuse a quantized MatMul in their own way.
bool can_be_gemm(const Node& matmul) {
  return is_float(matmul.output().dtype()) && std::ranges::all_of(matmul.inputs(), [](const Value* input) {
           return input->rank() == 2 && input->producer_if(Op::DequantizeLinear) == nullptr;
         });
}

// MatMul(a, b) + c -> Gemm(a, b, c), and likewise for a Gemm that has no c yet.
Outcome matmul_to_gemm(const Node& node, Rewriter& rw) {
  Outcome outcome = Outcome::no_match;
  for (size_t slot = 0; slot < 2 && node.inputs().size() == 2; ++slot) {
    const Value& product = node.input(slot);
    const Value& addend = node.input(1 - slot);
    const Node* matmul = sole_producer(product, Op::MatMul);
    if (matmul == nullptr) matmul = sole_producer(product, Op::Gemm);
    if (matmul == nullptr || matmul->inputs().size() != 2) continue;
    if (!can_be_gemm(*matmul)) {
      outcome = rw.decline("the operands are not float matrices");
    } else if (!broadcasts_into(addend, product)) {
      outcome = rw.decline("the addend may be larger than the product");
    } else {
      std::vector<Attribute> attributes = matmul->attributes;
      std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "beta"; });
      return rw.replace(node,
                        rw.emit(Op::Gemm, {&matmul->input(0), &matmul->input(1), &addend}, std::move(attributes)));
    }
  }
  return outcome;
}

// BatchNormalization(MatMul(a, w)): the MatMul becomes a Gemm, which can take the normalization in.
Outcome widen_matmul_to_gemm(const Node& node, Rewriter& rw) {
  const Node* reader = node.output().sole_reader();
  if (reader == nullptr || reader->op != Op::BatchNormalization || !can_be_gemm(node) ||
      node.input(1).constant() == nullptr)
    return Outcome::no_match;
  return rw.replace(node, rw.emit(Op::Gemm, {&node.input(0), &node.input(1),
                                             rw.opset() < 11 ? &emit_scalar(rw, node.output().dtype(), 0) : nullptr}));
}

// Gemm(Transpose(a), b) -> Gemm(a, b, transA), and likewise for b and for a MatMul of matrices.
Outcome fold_transpose_into_gemm(const Node& node, Rewriter& rw) {
  if (node.op == Op::MatMul && (!can_be_gemm(node) || rw.opset() < 11)) return Outcome::no_match;
  for (size_t slot = 0; slot < 2; ++slot) {
    const Node* transpose = node.input(slot).producer_if(Op::Transpose);
    if (transpose == nullptr || permutation_of(*transpose) != Ints{1, 0}) continue;
    const std::string flag = slot == 0 ? "transA" : "transB";
    const Operands inputs = with_operand(node, slot, &transpose->input(0));
    const std::vector<Attribute> flipped{{flag, node.integer(flag, 0) != 0 ? 0 : 1}};
    return rw.replace(node,
                      node.op == Op::Gemm ? rw.emit_like(node, inputs, flipped) : rw.emit(Op::Gemm, inputs, flipped));
  }
  return Outcome::no_match;
}

// Reshape(MatMul(Reshape(x), w)) -> MatMul(x, w), where the reshapes only join the leading dims and part them again.
// A Gemm becomes a MatMul and an Add.
Outcome unflatten_matmul(const Node& node, Rewriter& rw) {
  const Node* product = sole_producer(node.input(0), Op::MatMul);
  if (product == nullptr) product = sole_producer(node.input(0), Op::Gemm);
  if (product == nullptr || !product->input(0).has_one_use() || product->input(1).rank() != 2) return Outcome::no_match;
  const Value& flat = product->input(0);
  if (flat.producer() == nullptr || !is_reshaping(flat.producer()->op) || flat.rank() < 2) return Outcome::no_match;
  const Value& x = flat.producer()->input(0);
  if (x.rank() < 2 || x.shape()->back() != flat.shape()->back() || node.input(0).shape() == nullptr)
    return Outcome::no_match;
  Shape expected = *x.shape();
  expected.back() = node.input(0).shape()->back();
  if (node.output().type.shape != expected) return Outcome::no_match;

  const Value* weight = &product->input(1);
  const Value* bias = product->optional_input(2);
  const bool is_plain = product->integer("transA", 0) == 0 && product->real("alpha", 1) == 1 &&
                        (bias == nullptr || (bias->rank() == 1 && product->real("beta", 1) == 1));
  const bool turns = product->integer("transB", 0) != 0;
  if (!is_plain || (turns && !(weight->has_one_use() && weight->constant() != nullptr &&
                               is_transposable_matrix(*weight->constant())))) {
    return rw.decline("the Gemm does more than a MatMul and an Add would");
  }
  if (turns) weight = &rw.constant(transposed(*weight->constant()), weight->name());
  const Value& result = rw.emit(Op::MatMul, {&x, weight});
  return rw.replace(node, bias != nullptr ? rw.emit(Op::Add, {&result, bias}) : result);
}

bool projects_by_own_weight(const Node& node) {
  return node.op == Op::MatMul && node.input(1).constant() != nullptr && node.input(1).rank() == 2 &&
         node.input(1).has_one_use() && is_float(node.input(1).dtype()) && node.input(1).constant()->count() > 0;
}

// The constant that is added to each column of a projection, if that is all that is done with it.
const Value* own_bias_of(const Node& projection) {
  const Node* sum = projection.output().sole_reader();
  const auto operands = sum != nullptr && sum->op == Op::Add && &sum->graph() == &projection.graph()
                            ? constant_operand(*sum)
                            : std::nullopt;
  const bool fits = operands && operands->constant.type.shape == Shape{projection.input(1).shape()->back()};
  return fits ? &operands->constant : nullptr;
}

// MatMul(x, a) and MatMul(x, b) -> Split(MatMul(x, [a b])), with their biases if all have one.
Outcome merge_projections(const Node& node, Rewriter& rw) {
  const Value& x = node.input(0);
  if (!projects_by_own_weight(node) || x.rank() < 2) return Outcome::no_match;
  std::vector<const Node*> projections;
  for (const Use& use : x.uses()) {
    if (use.slot == 0 && &use.node->graph() == &node.graph() && projects_by_own_weight(*use.node) &&
        use.node->input(1).shape()->front() == node.input(1).shape()->front())
      projections.push_back(use.node);
  }
  if (projections.size() < 2) return Outcome::no_match;
  std::ranges::sort(projections, {}, &Node::id);
  const bool has_biases = std::ranges::all_of(projections, [](const Node* each) { return own_bias_of(*each); });
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  Ints widths;
  Operands results;
  for (const Node* each : projections) {
    widths.push_back(weights.emplace_back(*each->input(1).constant()).shape().back());
    if (has_biases) biases.push_back(*own_bias_of(*each)->constant());
    results.push_back(has_biases ? &each->output().sole_reader()->output() : &each->output());
  }
  const Value* merged = &rw.emit(Op::MatMul, {&x, &rw.constant(concatenated(weights, 1), node.input(1).name())});
  if (has_biases) merged = &rw.emit(Op::Add, {merged, &rw.constant(concatenated(biases, 0), "bias")});
  const Node& split = emit_split(rw, *merged, *x.rank() - 1, widths);
  return rw.replace_values(results, {split.outputs().begin(), split.outputs().end()});
}

}  // namespace

std::vector<Rule> matrix_rules() {
  return {
      {{"matmul-to-gemm", "a MatMul of matrices and the Add after it become a Gemm", Fidelity::rounding},
       {Op::Add, Op::Sum},
       matmul_to_gemm},
      {{"widen-matmul-to-gemm", "a MatMul before a BatchNormalization becomes a Gemm, which can absorb it",
        Fidelity::rounding},
       {Op::MatMul},
       widen_matmul_to_gemm},
      {{"fold-transpose-into-gemm", "a Transpose of a matrix goes into the Gemm or MatMul after it",
        Fidelity::rounding},
       {Op::Gemm, Op::MatMul},
       fold_transpose_into_gemm},
      {{"unflatten-matmul", "reshapes that only flatten the batch for a MatMul or Gemm go", Fidelity::rounding},
       reshaping_ops(),
       unflatten_matmul},
      {{.name = "merge-projections",
        .summary = "MatMuls of one value by constants become one MatMul and a Split",
        .fidelity = Fidelity::rounding,
        .opt_in = true},
       {Op::MatMul},
       merge_projections},
  };
}

}  // namespace onnxsmith
