#include "ops/traits.h"

#include <algorithm>

#include "ir/graph.h"

namespace onnxsmith {
namespace {

bool holds(const std::vector<Op>& ops, Op op) { return std::ranges::find(ops, op) != ops.end(); }

}  // namespace

const std::vector<Op>& unary_ops() {
  static const std::vector<Op> ops{Op::Cast,       Op::Identity,    Op::Relu,      Op::Abs,      Op::Acos,
                                   Op::Acosh,      Op::Asin,        Op::Asinh,     Op::Atan,     Op::Atanh,
                                   Op::BitwiseNot, Op::Ceil,        Op::Celu,      Op::Clip,     Op::Cos,
                                   Op::Cosh,       Op::Elu,         Op::Erf,       Op::Exp,      Op::Floor,
                                   Op::Gelu,       Op::HardSigmoid, Op::HardSwish, Op::IsInf,    Op::IsNaN,
                                   Op::LeakyRelu,  Op::Log,         Op::Mish,      Op::Neg,      Op::Not,
                                   Op::Reciprocal, Op::Round,       Op::Selu,      Op::Shrink,   Op::Sigmoid,
                                   Op::Sign,       Op::Sin,         Op::Sinh,      Op::Softplus, Op::Softsign,
                                   Op::Sqrt,       Op::Swish,       Op::Tan,       Op::Tanh,     Op::ThresholdedRelu,
                                   Op::Expm1,      Op::Log1p};
  return ops;
}

const std::vector<Op>& broadcasting_ops() {
  static const std::vector<Op> ops{
      Op::Add,        Op::Mul,         Op::Sub,        Op::Div,   Op::And,     Op::BitShift,
      Op::BitwiseAnd, Op::BitwiseOr,   Op::BitwiseXor, Op::Equal, Op::Greater, Op::GreaterOrEqual,
      Op::Less,       Op::LessOrEqual, Op::Max,        Op::Mean,  Op::Min,     Op::Mod,
      Op::Or,         Op::Pow,         Op::PRelu,      Op::Sum,   Op::Where,   Op::Xor};
  return ops;
}

const std::vector<Op>& reduction_ops() {
  static const std::vector<Op> ops{Op::ReduceL1,  Op::ReduceL2,       Op::ReduceLogSum, Op::ReduceLogSumExp,
                                   Op::ReduceMax, Op::ReduceMean,     Op::ReduceMin,    Op::ReduceProd,
                                   Op::ReduceSum, Op::ReduceSumSquare};
  return ops;
}

const std::vector<Op>& reshaping_ops() {
  static const std::vector<Op> ops{Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze};
  return ops;
}

std::vector<Op> every_op() {
  std::vector<Op> ops;
  for (size_t code = 0; code + 1 < kOpCount; ++code) ops.push_back(static_cast<Op>(code));
  return ops;
}

bool is_unary(Op op) { return holds(unary_ops(), op); }
bool is_broadcasting(Op op) { return holds(broadcasting_ops(), op); }
bool is_reduction(Op op) { return holds(reduction_ops(), op); }
bool is_reshaping(Op op) { return holds(reshaping_ops(), op); }

bool is_commutative(const Node& node) {
  static const std::vector<Op> ops{Op::Add, Op::And, Op::Equal, Op::Max, Op::Min, Op::Mul, Op::Or, Op::Sum, Op::Xor};
  return node.inputs().size() == 2 && holds(ops, node.op);
}

bool multiplies_matrices(const Node& gemm) { return gemm.input(0).rank() == 2 || gemm.graph().opset() < 29; }

bool only_picks(const Node& node) {
  static const std::vector<Op> ops{Op::Compress, Op::DepthToSpace, Op::Expand,          Op::Gather, Op::GatherElements,
                                   Op::GatherND, Op::Identity,     Op::ReverseSequence, Op::Slice,  Op::SpaceToDepth,
                                   Op::Split,    Op::Tile,         Op::Transpose};
  if (node.op != Op::Resize && node.op != Op::Upsample) return is_reshaping(node.op) || holds(ops, node.op);
  return node.text("mode", "nearest") == "nearest" &&
         node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize";
}

}  // namespace onnxsmith
