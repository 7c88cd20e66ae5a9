#include "ops/traits.h"

#include <algorithm>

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
                                   Op::Sqrt,       Op::Swish,       Op::Tan,       Op::Tanh,     Op::ThresholdedRelu};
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

bool is_unary(Op op) { return holds(unary_ops(), op); }
bool is_broadcasting(Op op) { return holds(broadcasting_ops(), op); }
bool is_reduction(Op op) { return holds(reduction_ops(), op); }
bool is_reshaping(Op op) { return holds(reshaping_ops(), op); }

}  // namespace onnxsmith
