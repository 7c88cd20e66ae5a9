#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// clang-format off
#define ONNXSMITH_OPS(X) \
  X(Abs) X(Acos) X(Acosh) X(Add) X(AffineGrid) X(And) X(ArgMax) X(ArgMin) X(Asin) X(Asinh) X(Atan) X(Atanh) \
  X(Attention) X(AveragePool) X(BatchNormalization) X(Bernoulli) X(BitCast) X(BitShift) X(BitwiseAnd) X(BitwiseNot) \
  X(BitwiseOr) X(BitwiseXor) X(BlackmanWindow) X(Cast) X(CastLike) X(CausalConvWithState) X(Ceil) X(Celu) \
  X(CenterCropPad) X(Clip) X(Col2Im) X(Compress) X(Concat) X(ConcatFromSequence) X(Constant) X(ConstantOfShape) \
  X(Conv) X(ConvInteger) X(ConvTranspose) X(Cos) X(Cosh) X(CumProd) X(CumSum) X(DFT) X(DeformConv) X(DepthToSpace) \
  X(DequantizeLinear) X(DequantizePacked) X(Det) X(Div) X(Dropout) X(DynamicQuantizeLinear) X(Einsum) X(Elu) X(Equal) \
  X(Erf) X(Exp) X(Expand) X(Expm1) X(EyeLike) X(Flatten) X(Floor) X(GRU) X(Gather) X(GatherElements) X(GatherND) \
  X(GeGLU) X(Gelu) X(Gemm) X(GlobalAveragePool) X(GlobalLpPool) X(GlobalMaxPool) X(Greater) X(GreaterOrEqual) \
  X(GridSample) X(GroupNormalization) X(GroupedMatMul) X(HammingWindow) X(HannWindow) X(HardSigmoid) X(HardSwish) \
  X(Hardmax) X(Identity) X(If) X(ImageDecoder) X(InstanceNormalization) X(IsInf) X(IsNaN) X(LRN) X(LSTM) \
  X(LayerNormalization) X(LeakyRelu) X(Less) X(LessOrEqual) X(LinearAttention) X(Log) X(Log1p) X(LogCumSumExp) \
  X(LogSoftmax) X(Loop) X(LpNormalization) X(LpPool) X(MatMul) X(MatMulInteger) X(Max) X(MaxPool) X(MaxRoiPool) \
  X(MaxUnpool) X(Mean) X(MeanVarianceNormalization) X(MelWeightMatrix) X(Min) X(Mish) X(Mod) X(Mul) X(Multinomial) \
  X(Neg) X(NegativeLogLikelihoodLoss) X(NonMaxSuppression) X(NonZero) X(Not) X(OneHot) X(Optional) \
  X(OptionalGetElement) X(OptionalHasElement) X(Or) X(PRelu) X(Pack) X(Pad) X(Pow) X(QLinearConv) X(QLinearMatMul) \
  X(QuantizeLinear) X(RMSNormalization) X(RNN) X(RandomNormal) X(RandomNormalLike) X(RandomUniform) \
  X(RandomUniformLike) X(Range) X(Reciprocal) X(ReduceL1) X(ReduceL2) X(ReduceLogSum) X(ReduceLogSumExp) X(ReduceMax) \
  X(ReduceMean) X(ReduceMin) X(ReduceProd) X(ReduceSum) X(ReduceSumSquare) X(RegexFullMatch) X(Relu) X(Reshape) \
  X(Resize) X(ReverseSequence) X(RoiAlign) X(RotaryEmbedding) X(Round) X(STFT) X(Scan) X(Scatter) X(ScatterElements) \
  X(ScatterND) X(Selu) X(SequenceAt) X(SequenceConstruct) X(SequenceEmpty) X(SequenceErase) X(SequenceInsert) \
  X(SequenceLength) X(SequenceMap) X(Shape) X(Shrink) X(Sigmoid) X(Sign) X(Sin) X(Sinh) X(Size) X(Slice) X(Softmax) \
  X(SoftmaxCrossEntropyLoss) X(Softplus) X(Softsign) X(SpaceToDepth) X(Split) X(SplitToSequence) X(Sqrt) X(Squeeze) \
  X(StringConcat) X(StringNormalizer) X(StringSplit) X(Sub) X(Sum) X(SwiGLU) X(Swish) X(Tan) X(Tanh) X(TensorScatter) \
  X(TfIdfVectorizer) X(ThresholdedRelu) X(Tile) X(TopK) X(Transpose) X(Trilu) X(Unique) X(Unpack) X(Unsqueeze) \
  X(Upsample) X(Where) X(Xor)
// clang-format on

namespace onnxsmith {

// The operators of the default domain. `Other` is every node whose meaning a rewrite may not rely on: those of other
// domains, retired and unknown operators, and standard ones with an attribute that is unknown or set by a caller.
enum class Op : std::uint16_t {
#define ONNXSMITH_ENUMERATOR(name) name,
  ONNXSMITH_OPS(ONNXSMITH_ENUMERATOR)
#undef ONNXSMITH_ENUMERATOR
      Other,
};
inline constexpr size_t kOpCount = static_cast<size_t>(Op::Other) + 1;

Op op_from_name(std::string_view name);
std::string_view name_of(Op op);

}  // namespace onnxsmith
