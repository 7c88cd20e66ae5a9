#pragma once

#include <vector>

#include "ir/node.h"
#include "ir/op.h"

// Families of operators.
namespace onnxsmith {

// One output, each element of which depends on the same element of the first input. Other inputs hold one number.
const std::vector<Op>& unary_ops();
// One output, each element of which depends on the same element of every input, after broadcasting.
const std::vector<Op>& broadcasting_ops();
// ReduceSum and its kind.
const std::vector<Op>& reduction_ops();
// The same elements in the same order, under another shape.
const std::vector<Op>& reshaping_ops();

std::vector<Op> every_op();

bool is_unary(Op op);
bool is_broadcasting(Op op);
inline bool is_elementwise(Op op) { return is_unary(op) || is_broadcasting(op); }
bool is_reduction(Op op);
bool is_reshaping(Op op);
inline bool is_comparison(Op op) {
  return op == Op::Equal || op == Op::Less || op == Op::LessOrEqual || op == Op::Greater || op == Op::GreaterOrEqual;
}

// Whether it has two operands, which may change places.
bool is_commutative(const Node& node);
// Of a Gemm. From opset 29, its first operand may have any rank.
bool multiplies_matrices(const Node& gemm);

// Whether each element of each output is an element of the first input.
bool only_picks(const Node& node);

}  // namespace onnxsmith
